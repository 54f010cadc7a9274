"""The steps of one installation or upgrade."""

import os
import sys

from awiki.cli import host_options, import_reports
from awiki.cli.command import Arguments
from awiki.cli.output import print_warning
from awiki.core import app_directories, process
from awiki.core.errors import MissingPackageError, UsageError
from awiki.core.version import __version__
from awiki.git.config import commit_writes
from awiki.hosts import hooks, invocation, registry, skills
from awiki.hosts.host import ACTION_CONTEXT, ACTION_SWEEP, Host
from awiki.maintenance.setup import environment, launcher, smoke_test, vault_init
from awiki.vault import config_editor, loader
from awiki.vault.vault import Vault


def _is_same_path(configured_path: str, absolute_path: str) -> bool:
    return os.path.realpath(app_directories.expand_path(configured_path)) == os.path.realpath(
        absolute_path
    )


def _build_only_option(parts: set[str]) -> list[str]:
    """Return the options with which `hook install` installs `parts` without asking again."""
    return ["--only", *parts] if len(parts) == 1 else ["--sweep"] if parts else []


class Installer:
    """One run of `install.sh` with the options `args`.

    Hosts are configured by the installed command, so that their hooks and skills name its path.
    """

    def __init__(self, args: Arguments) -> None:
        self.args = args
        self.exit_status = 0
        self.has_named_hosts = bool(host_options.build_host_arguments(args))
        hosts = registry.select_hosts(
            args.agent, host_options.get_hermes_home(args), args.config_path
        )
        self.hosts = (
            hosts if self.has_named_hosts or args.config_path else registry.list_present_hosts()
        )

    def run_steps(self) -> int:
        """Install the program, set up the vault and hosts, and return the exit status."""
        environment.add_site_packages_to_path()
        self._validate_vault_path()
        requested_extras = {extra for extra in environment.EXTRA_PACKAGES if vars(self.args)[extra]}
        extras = requested_extras | environment.list_installed_extras()
        interpreter = environment.find_interpreter(extras)
        if self.args.dry_run:
            self._print_plan()
            return 0
        self._install_program(interpreter, extras)
        old_default = loader.get_default_path()
        path = loader.get_selected_path(self.args.vault)
        is_other_vault = bool(self.args.vault and old_default) and not _is_same_path(
            old_default, path
        )
        has_profile = self.args.profile or self.args.hermes_home
        is_dedicated = bool(
            self.args.vault and (has_profile or (self.has_named_hosts and is_other_vault))
        )
        print(f"Vault {vault_init.init_vault(path).action}: {path}")
        vault_init.write_privacy_markers()
        if is_other_vault and not is_dedicated:
            config_editor.set_default_vault(path)
            print(f"It is now the default vault, in place of {old_default}")
        self._configure_hosts(Vault(path, commit_hook=commit_writes), is_dedicated, is_other_vault)
        if self.args.semantic:
            self._run_awiki("config", "set", "search.mode", "hybrid", "--vault", path)
        # Search works without the models, so a failed download does not fail the installation.
        sys.stdout.flush()
        process.run_interactive(
            [launcher.get_launcher_path(), "index", "--download", "--vault", path]
        )
        if self.args.schedule:
            self._run_awiki("schedule", "install", "--vault", path)
        smoke_test.run_smoke_test(launcher.get_launcher_path())
        print("Save, search, the prompt hook and background work all worked on a scratch vault.")
        if found_stores := import_reports.describe_machine_stores(launcher.get_shell_command()):
            print(found_stores)
        self._print_next_steps()
        return self.exit_status

    def _run_awiki(self, *arguments: str) -> None:
        """Run the installed command with `arguments`. A failure sets `exit_status` to 1."""
        sys.stdout.flush()
        if process.run_interactive([launcher.get_launcher_path(), *arguments]):
            self.exit_status = 1

    def _run_awiki_for_hosts(self, hosts: list[Host], *arguments: str) -> None:
        """Run the installed command with `arguments` for `hosts`, unless `hosts` is empty."""
        home_options = [f"--hermes-home={host.home}" for host in hosts if host.name == "hermes"]
        if hosts:
            self._run_awiki(*arguments, *(f"--agent={host.name}" for host in hosts), *home_options)

    def _validate_vault_path(self) -> None:
        """Raise UsageError for a missing or invalid path, as far as is known without PyYAML."""
        app_directories.expand_path(self.args.vault or "")  # Rejects unexpanded variables.
        try:
            path = loader.get_selected_path(self.args.vault)
        except MissingPackageError:
            return
        if not path:
            raise UsageError("no vault is configured; pass one, as in ./install.sh --vault ~/wiki")
        if os.path.lexists(path) and not os.path.isdir(path):
            raise UsageError(f"{path} is not a directory; pass a directory to --vault")

    def _print_plan(self) -> None:
        print(f"Would install awiki {__version__} in {environment.get_environment_directory()}")
        for name in launcher.COMMAND_NAMES:
            verb = "leave another package's" if launcher.has_name_conflict(name) else "link"
            print(f"Would {verb} {invocation.get_user_bin_path(name)}")
        print(f"Would create or adopt the vault {self.args.vault or 'that is configured'}")
        for host in self.hosts:
            if directory := skills.get_install_directory(host, self.args.scope):
                print(f"{host.title}: would install the missing skills in {directory}")
            if not self.args.no_hooks:
                print(f"{host.title}: would add hooks to {host.hooks_path}")
        print("Would download the embedding model, unless it is installed")
        if self.args.semantic:
            print("Would install the semantic extra and set search.mode to hybrid")
        if self.args.server:
            print("Would install the server extra")
        if self.args.office:
            print("Would install the office extra")
        if self.args.schedule:
            print("Would add an hourly entry to the system's scheduler")

    def _install_program(self, interpreter: str, extras: set[str]) -> None:
        directory = environment.get_environment_directory()
        print(f"Installing awiki {__version__} in {directory}", flush=True)
        environment.install_package(interpreter, extras)
        launcher.write_launcher()
        for name in launcher.COMMAND_NAMES:
            link_path = invocation.get_user_bin_path(name)
            if launcher.has_name_conflict(name):
                print_warning(f"{link_path} belongs to another package and was not replaced")
            else:
                launcher.create_link(name)
                print(f"Linked {link_path}")
        environment.add_site_packages_to_path()
        self._validate_vault_path()

    def _configure_hosts(self, vault: Vault, is_dedicated: bool, is_other_vault: bool) -> None:
        """Install skills and hooks for `vault`.

        `is_dedicated` means that only the selected hosts use `vault`. `is_other_vault` means that
        it differs from the vault that was the default before this run.
        """
        if not self.hosts:
            print("No coding agent was found. Once there is one, run this again.")
            return
        scope = self.args.scope
        vault_option = ["--vault", vault.root] if is_dedicated else []
        skill_hosts = [host for host in self.hosts if skills.get_install_directory(host, scope)]
        self._run_awiki_for_hosts(skill_hosts, "skills", "install", "--scope", scope, *vault_option)
        if self.args.no_hooks:
            return
        self._install_hooks(vault, is_dedicated, is_other_vault)
        if vault.is_adopted and not vault.get_setting("context.folders"):
            print(
                "Search covers the whole vault, but the hooks offer only "
                f"{vault.managed_directory}/ to a "
                'model. To offer more:\n  awiki config set context.folders "Projects,Work"'
                '   (or "." for all)'
            )

    def _install_hooks(self, vault: Vault, is_dedicated: bool, is_other_vault: bool) -> None:
        """Install the hooks, preserving the parts that the user selected earlier for `vault`."""
        config_option = ["--config-path", self.args.config_path] if self.args.config_path else []
        vault_option = ["--vault", vault.root] if is_dedicated else []
        vault_hosts = []
        for host in self.hosts:
            hook_status = hooks.get_hook_status(host)
            if hook_status.vault and not is_dedicated:
                # This host already has a dedicated vault, so it keeps that vault and its parts.
                only_option = _build_only_option(set(hook_status.parts))
                self._run_awiki_for_hosts([host], "hook", "install", *config_option, *only_option)
            else:
                vault_hosts.append(host)
        if not vault_hosts:
            return
        statuses = map(
            hooks.get_hook_status, vault_hosts if is_dedicated else registry.list_hook_targets()
        )
        previous_parts = {
            part
            for hook_status in statuses
            if (
                hook_status.vault == vault.root
                if is_dedicated
                else not (hook_status.vault or is_other_vault)
            )
            for part in hook_status.parts
        }
        parts = self._select_parts(vault, previous_parts)
        options = [*config_option, *vault_option, *_build_only_option(parts)]
        self._run_awiki_for_hosts(vault_hosts, "hook", "install", *options)
        if ACTION_SWEEP not in parts:
            sweep_hosts = [
                host for host in vault_hosts if ACTION_SWEEP in hooks.get_hook_status(host).parts
            ]
            options = [*config_option, "--only", ACTION_SWEEP]
            self._run_awiki_for_hosts(sweep_hosts, "hook", "uninstall", *options)
            print("Conversations are not stored. To start: awiki hook install --only sweep")

    def _select_parts(self, vault: Vault, previous_parts: set[str]) -> set[str]:
        """Return the hook parts to install. A synced or adopted `vault` needs consent to sweep."""
        if self.args.only:
            return {self.args.only}
        if previous_parts and not self.args.sweep:
            return previous_parts
        if not (self.args.sweep or host_options.confirm_sweep(vault)):
            return {ACTION_CONTEXT}
        return set(hooks.PARTS)

    def _print_next_steps(self) -> None:
        command = launcher.get_shell_command()
        print("\nTry next:")
        print(f'  echo "What I learned" | {command} save --title "First note"')
        print(f'  {command} search "what I learned"')
        for host in self.hosts[:1]:
            skill_call = host.skill_call_format.format("awiki-save")
            print(f"  in a new {host.title} conversation: {skill_call}")
        if self.args.server:
            print(f"  {command} mcp install")
        bin_directory = os.path.dirname(invocation.get_user_bin_path("awiki"))
        if bin_directory not in os.get_exec_path():
            print(f"To type just `awiki`, add {bin_directory} to your PATH.")
