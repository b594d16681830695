import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";

import { play, type Vector } from "./play.ts";

const folder = new URL("../../specs/vectors/", import.meta.url);
const vectors = readdirSync(folder)
  .filter((name) => name.endsWith(".json") && name !== "keys.json")
  .flatMap((name) => (JSON.parse(readFileSync(new URL(name, folder), "utf8")) as { vectors: Vector[] }).vectors);
assert.ok(vectors.length > 300, "the vectors were not found");

for (const vector of vectors) {
  void test(vector.name, () => {
    const outcomes = play(vector);
    for (const [at, action] of vector.actions.entries()) {
      for (const field of ["expect", "link", "link_ids", "paid_by", "digest"] as const) {
        if (field in action) assert.deepEqual(outcomes[at]?.[field], action[field], `action ${at}, ${field}`);
      }
    }
  });
}
