// admitd serve --dev example/registry --socket /tmp/notes.sock &
// ADMITD_SOCKET=/tmp/notes.sock node dist/example/agent.js
// With --export it prints registry/tools.json instead.
import { Client, Toolbox } from "admitd";
import { z } from "zod";

const notes = new Map<string, string>();
const toolbox = new Toolbox().tool({
  name: "save_note",
  description: "Save a note under a title.",
  effect: "write",
  lock: ["title"],
  input: z.object({ title: z.string(), text: z.string() }),
  handler: ({ title, text }) => `Saved. Notes: ${notes.set(title, text).size}.`,
});

if (process.argv.includes("--export")) {
  process.stdout.write(toolbox.export());
} else {
  const client = new Client({ caller: { project: "notes", subject: "agent:writer" } });
  await using session = toolbox.open(client);
  for (const mismatch of await session.check()) console.error(mismatch.message);

  // A model would be given `await session.tools()`, and answer with calls like these.
  for (const args of [
    '{"title": "plan", "text": "Ship on Friday."}',
    '{"title": "secret-keys", "text": "hunter2"}',
    '{"title": "plan"}',
  ]) {
    const result = await session.call("save_note", args);
    console.log(`${result.errorType || "ok"}: ${result.text}`);
  }
}
