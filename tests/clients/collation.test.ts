import assert from "node:assert/strict";
import { test } from "node:test";
import { Allot } from "./allot.ts";

const allot = await Allot.dev();

const WORDS = `apfel Apfel Äpfel Zebra zoo Öl Ofen öffnen Übel Ufer Straße Strasse Strauß Åsa Ärlig
  Aachen wagen Vagn ırmak Irmak İzmir izin Isparta çay Cuma Şile sade Ğ güzel École ecole élan Łódź
  Œuvre 10 9 a-b ab a_b $5 Ωμέγα Москва 東京 😀`.split(/\s+/);

// Without a language, the order is the one that English has too.
for (const language of ["de", "sv", "tr", null]) {
  test(`texts are ordered as Intl.Collator does for ${language}`, async () => {
    const admin = await allot.site(`words-${language}`);
    await admin(
      `mutation($language: String) { createCollection(input: {name: "words", language: $language, fields: [
        {name: "plain", type: STRING}, {name: "sorted", type: STRING, index: SORTED},
        {name: "caseless", type: STRING, collation: CASELESS}
      ]}) { name } }`,
      { language },
    );
    await admin(
      "mutation($items: [Words_Input!]!) { words_insertMany(items: $items) { applied } }",
      {
        items: WORDS.map((word) => ({ plain: word, sorted: word, caseless: word })),
      },
    );
    const expected = [...WORDS].sort(new Intl.Collator(language ?? "en").compare);

    for (const field of ["plain", "sorted", "caseless"]) {
      const { words_list } = await admin<{ words_list: { nodes: { plain: string }[] } }>(
        `{ words_list(orderBy: {${field}: ASC}) { nodes { plain } } }`,
      );
      assert.deepEqual(
        words_list.nodes.map((node) => node.plain),
        expected,
      );
    }
  });
}
