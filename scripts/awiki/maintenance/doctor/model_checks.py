"""Checks of the embedding models that search uses."""

from collections.abc import Iterator
from functools import partial

from awiki.index import model_import, static_model, vector_builder
from awiki.maintenance.doctor.result import OK, WARNING, CheckResult
from awiki.search import transformer
from awiki.search.retrieval import TRANSFORMER_MODES
from awiki.vault.vault import Vault


def check_embedding_models(vault: Vault) -> Iterator[CheckResult]:
    """Check that the models which `search.mode` needs are on this machine."""
    mode, name = vault.get_setting("search.mode"), vault.get_setting(static_model.SETTING)
    if mode == "keyword" or not name:
        yield CheckResult(OK, "static vectors are switched off")
    elif static_model.get_active_model_name(vault):
        yield CheckResult(OK, f"search and the hooks match by meaning, with {name}")
    else:
        message = (
            f"the model {name} is not installed, so search and the hooks match by keyword only"
        )
        yield CheckResult(WARNING, message, "download it", partial(_install_static_model, vault))
    if mode in TRANSFORMER_MODES:
        transformer.require_packages()
        name = vault.get_setting("search.model")
        if transformer.find_local_files(name):
            yield CheckResult(OK, f"the best pages are reranked with {name}")
        else:
            message = f"the model {name} is not downloaded, so the prompt hook does not use it"
            yield CheckResult(
                WARNING, message, "download it", partial(transformer.download_model, name)
            )


def install_missing_models(vault: Vault) -> list[str]:
    """Download the models that `vault` needs, and return a line about each model in use."""
    for result in check_embedding_models(vault):
        if result.apply_fix:
            result.apply_fix()
    return [result.message for result in check_embedding_models(vault)]


def _install_static_model(vault: Vault) -> None:
    """Import the static model of `vault`, and start to build its vectors."""
    model_import.import_model(vault.get_setting(static_model.SETTING))
    vector_builder.start_background_build(vault)
