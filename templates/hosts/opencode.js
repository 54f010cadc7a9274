const buildPayload = (hook_event_name, session_id, cwd) => ({ hook_event_name, session_id, cwd });

async function handleCompaction(sessionID, directory) {
  const payload = buildPayload("PostCompact", sessionID, directory);
  startSync("end", payload);
  await requestContext(payload);
}

// The entry point of OpenCode 1.
async function server({ directory }) {
  const sessionIDs = new Set();
  const subagentIDs = new Set();
  const buildAgentPayload = (name, id) => ({
    ...buildPayload(name, id, directory),
    agent_id: subagentIDs.has(id) ? id : undefined,
  });
  startSync("start", buildPayload("SessionStart", undefined, directory));
  return {
    "chat.message": async ({ sessionID }, { message, parts }) => {
      sessionIDs.add(sessionID);
      const typedParts = parts.filter((part) => part.type === "text" && !part.synthetic);
      if (!typedParts.length) return;
      const prompt = typedParts.map((part) => part.text).join("\n");
      const payload = buildAgentPayload("UserPromptSubmit", sessionID);
      const text = await requestContext({ ...payload, prompt });
      if (!text) return;
      // A part without these ids fails the whole prompt.
      const ids = { id: parts.at(-1).id + "a", sessionID, messageID: message.id };
      parts.push({ ...ids, type: "text", text, synthetic: true, metadata: { awiki: true } });
    },
    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      const payload = buildAgentPayload("AfterTool", sessionID);
      const exitCode = result?.metadata?.exit;
      const text = await requestToolContext(payload, tool, args, result?.output, exitCode);
      if (text) result.output += "\n\n" + text;
    },
    event: async ({ event }) => {
      if (event.type === "session.created" && event.properties.info.parentID) {
        subagentIDs.add(event.properties.info.id);
      }
      if (event.type !== "session.compacted") return;
      await handleCompaction(event.properties.sessionID, directory);
    },
    dispose: async () =>
      sessionIDs.forEach((id) => startSync("end", buildPayload("SessionEnd", id, directory))),
  };
}

// The entry point of OpenCode 2. Its server outlives the client, so there is no exit event, and a
// session is stored after each turn.
async function setup(ctx) {
  // OpenCode 1 also calls this function, with a context that has no sessions.
  if (!ctx.session) return;
  const { directory } = ctx.location;
  const sessionIDs = new Set();
  const unstoredIDs = new Set();
  const storeSession = (id) =>
    unstoredIDs.delete(id) && startSync("end", buildPayload("Stop", id, directory));

  async function handlePrompt({ sessionID, prompt }) {
    const { parentID } = await ctx.session.get({ sessionID });
    if (!parentID) {
      if (!sessionIDs.has(sessionID)) {
        startSync("start", buildPayload("SessionStart", sessionID, directory));
      }
      sessionIDs.add(sessionID);
      unstoredIDs.add(sessionID);
    }
    const text = await requestContext({
      ...buildPayload("UserPromptSubmit", sessionID, directory),
      prompt: prompt.text,
      agent_id: parentID && sessionID,
    });
    if (!text) return;
    await ctx.session.synthetic({ sessionID, text, metadata: { awiki: true }, resume: false });
  }

  async function handleToolResult(event) {
    const { sessionID, tool, input, result } = event;
    if (event.status !== "completed") return;
    const { parentID } = await ctx.session.get({ sessionID });
    const agent_id = parentID && sessionID;
    const payload = { ...buildPayload("AfterTool", sessionID, directory), agent_id };
    const output = joinText(result.content);
    const text = await requestToolContext(payload, tool, input, output, result.metadata?.exit);
    if (text) event.result = { ...result, content: [...result.content, { type: "text", text }] };
  }

  async function handleEvents() {
    for await (const { type, data } of ctx.event.subscribe()) {
      if (!sessionIDs.has(data?.sessionID)) continue;
      if (type === "session.compaction.ended") await handleCompaction(data.sessionID, directory);
      else if (type === "session.execution.started") unstoredIDs.add(data.sessionID);
      else if (type.startsWith("session.execution.")) storeSession(data.sessionID);
    }
  }

  await ctx.session.hook("prompt", (event) => handlePrompt(event).catch(() => {}));
  await ctx.tool.hook("execute.after", (event) => handleToolResult(event).catch(() => {}));
  handleEvents().catch(() => {});
  return () => unstoredIDs.forEach(storeSession);
}

export default { id: "awiki", server, setup };
