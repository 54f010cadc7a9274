// Written by `awiki hook install`, which replaces this file; `awiki hook uninstall` removes it.
import { spawnSync, execFile } from "node:child_process";

const AWIKI_COMMANDS = ${commands};
const OPTIONS = { timeout: 10000, windowsHide: true };

// Resolves to what the command printed, or to "": a failure must never stop the prompt.
function requestContext(payload) {
  return new Promise((resolve) => {
    if (!AWIKI_COMMANDS.prompt) return resolve("");
    const [program, ...args] = AWIKI_COMMANDS.prompt;
    const child = execFile(program, args, OPTIONS, (error, output) =>
      resolve(error ? "" : output.trim()),
    );
    child.stdin.on("error", () => {});
    child.stdin.end(JSON.stringify(payload));
  }).catch(() => "");
}

const WATCHED_TOOLS = /^(bash|shell|powershell|edit|multiedit|write|patch|apply_patch)$/;

// Resolves to the context for a finished tool call. `payload` describes its session.
async function requestToolContext(payload, tool_name, tool_input, output, exit_code) {
  if (!WATCHED_TOOLS.test(tool_name)) return "";
  return requestContext({ ...payload, tool_name, tool_input, tool_response: { output, exit_code } });
}

const joinText = (content) => (content ?? []).map((part) => part.text ?? "").join("\n");

// These commands detach at once. Waiting for that lets them start before the host exits.
function startSync(event, payload) {
  if (!AWIKI_COMMANDS[event]) return;
  const [program, ...args] = AWIKI_COMMANDS[event];
  spawnSync(program, args, { ...OPTIONS, input: JSON.stringify(payload) });
}

