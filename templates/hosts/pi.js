export default function (pi) {
  const buildPayload = (hook_event_name, ctx) => ({
    hook_event_name,
    session_id: ctx.sessionManager.getSessionId(),
    transcript_path: ctx.sessionManager.getSessionFile(),
    cwd: ctx.cwd,
  });
  pi.on("session_start", (_, ctx) => startSync("start", buildPayload("SessionStart", ctx)));
  pi.on("before_agent_start", async (event, ctx) => {
    const payload = { ...buildPayload("UserPromptSubmit", ctx), prompt: event.prompt };
    const content = await requestContext(payload);
    if (content) return { message: { customType: "awiki", content, display: false } };
  });
  pi.on("tool_result", async ({ toolName, input, content, structuredContent, isError }, ctx) => {
    const payload = buildPayload("AfterTool", ctx);
    const text = await requestToolContext(payload, toolName, input, joinText(content), +isError);
    if (text) return { content: [...content, { type: "text", text }], structuredContent };
  });
  pi.on("session_compact", async (_, ctx) => {
    startSync("end", buildPayload("PostCompact", ctx));
    await requestContext(buildPayload("PostCompact", ctx));
  });
  pi.on("session_shutdown", (_, ctx) => startSync("end", buildPayload("SessionEnd", ctx)));
}
