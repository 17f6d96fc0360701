import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { Webhook } from "standardwebhooks";
import { Allot, post, startMongod } from "./allot.ts";
import { defer, eventually } from "./processes.ts";

const IDS = Array.from({ length: 8 }, (_, n) => `item${n}`);
const WRITE = `mutation($id: ID!, $mark: String!) {
  notes_update(id: $id, set: { mark: $mark }) { _revision }
}`;
const UNDONE = `mutation($id: ID!, $mark: String!) @atomic {
  notes_update(id: $id, set: { mark: $mark }) { _revision }
  missing: notes_update(id: "missing") { _id }
}`;

interface Note {
  _id: string;
  _revision: number;
  mark: string;
}

/** Checks each signature with the standard's library, and fails one request in eight at random. */
async function startReceiver() {
  const state = { secret: "", taken: [] as { id: string; item: Note }[], forged: 0, failed: 0 };
  const server = createServer(async (request, response) => {
    const body = await text(request).catch(() => undefined);
    if (body === undefined) return;
    const headers = request.headers as Record<string, string>;
    try {
      const { data } = new Webhook(state.secret).verify(body, headers) as { data: { item: Note } };
      const luck = Math.floor(Math.random() * 24);
      state.failed += Number(luck < 3);
      if (luck < 2) return response.writeHead(luck ? 500 : 503).end();
      state.taken.push({ id: headers["webhook-id"] as string, item: data.item });
      return luck === 2 ? response.destroy() : response.end();
    } catch {
      state.forged++;
      return response.end();
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  defer(() => server.close().closeAllConnections());
  return { state, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

test("every acknowledged write arrives signed and in order, through kills and a move", async () => {
  const [uri, { state, url }] = await Promise.all([startMongod(), startReceiver()]);
  const serve = () => Allot.serve(uri, "--webhook-allow", "127.0.0.1");
  const servers = [await serve(), await serve()] as [Allot, Allot];
  const admin = await servers[0].site("notes");
  const token = await servers[0].token("notes", "admin");
  const { defineWebhook } = await admin<{ defineWebhook: { secret: string } }>(
    `mutation($url: String!) {
      createCollection(input: { name: "notes", fields: { name: "mark", type: STRING } }) { name }
      defineWebhook(input: { name: "all", url: $url, collections: "notes" }) { secret }
    }`,
    { url },
  );
  state.secret = defineWebhook.secret;
  for (const id of IDS) await admin(`mutation { notes_insert(item: { _id: "${id}" }) { _id } }`);

  const acknowledged: string[] = [];
  let count = 0;
  const writer = async (at: 0 | 1) => {
    for (let round = 0; round < 15; round++) {
      const [isUndone, id] = [++count % 5 === 0, IDS[count % IDS.length]];
      const mark = `${isUndone ? "undone" : "Grüße 🦀"} ${count}`;
      const sent = post(servers[at].url, token, isUndone ? UNDONE : WRITE, { id, mark });
      const answer = await sent.catch(() => undefined);
      if (answer && !answer.errors) acknowledged.push(mark);
    }
  };
  const kill = async (at: 0 | 1) => {
    const before = acknowledged.length;
    await eventually(() => assert.ok(acknowledged.length > before + 5));
    servers[at].process.kill("SIGKILL");
    servers[at] = await serve();
  };
  const move = () => servers[0].command("site", "move", "notes", "--storage", "dedicated");
  for (const fault of [() => kill(0), () => kill(1), move, () => kill(0), () => kill(1)]) {
    await Promise.all([fault(), writer(0), writer(0), writer(1), writer(1)]);
  }

  const ask = await servers[0].admin("notes");
  const none = { webhooks: [{ pending: 0, failed: 0, dropped: 0 }] };
  await eventually(
    async () => assert.deepEqual(await ask("{ webhooks { pending failed dropped } }"), none),
    400,
  );
  const marks = new Set(state.taken.map(({ item }) => item.mark));
  assert.ok(state.failed > 0 && acknowledged.length > 100);
  assert.equal(state.forged, 0);
  assert.deepEqual(
    acknowledged.filter((mark) => !marks.has(mark)),
    [],
  );
  assert.deepEqual(
    [...marks].filter((mark) => mark?.startsWith("undone")),
    [],
  );
  const stored = await ask<{ notes_list: { nodes: Note[] } }>(
    "{ notes_list { nodes { _id _revision } } }",
  );
  for (const { _id, _revision } of stored.notes_list.nodes) {
    const own = state.taken.filter(({ item }) => item._id === _id);
    const firsts = own.filter(({ id }, at) => id !== own[at - 1]?.id);
    const revisions = Array.from({ length: _revision }, (_, at) => at + 1);
    assert.deepEqual(
      firsts.map(({ item }) => item._revision),
      revisions,
    );
  }
});
