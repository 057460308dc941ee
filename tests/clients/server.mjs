// The real binary, in a folder and on a port of its own.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { fileURLToPath } from "node:url";

const binary = process.env.LINEAGE_BINARY ?? fileURLToPath(new URL("../../target/debug/lineage", import.meta.url));

/** It stops when the file's tests have run. */
export async function serve(...flags) {
  const cwd = mkdtempSync(join(tmpdir(), "lineage-"));
  const run = (args, input) => execFileSync(binary, args, { cwd, input, encoding: "utf8" }).trim();
  const child = spawn(binary, ["serve", "--listen", "127.0.0.1:0", ...flags], { cwd, stdio: ["ignore", "pipe", "ignore"] });
  after(async () => {
    child.kill();
    await once(child, "exit");
    rmSync(cwd, { recursive: true });
  });
  const { value: line } = await createInterface(child.stdout)[Symbol.asyncIterator]().next();
  if (!line) throw new Error(`lineage serve ${flags.join(" ")} did not start`);
  const url = `${line.split(" ").at(-1)}/graphql`;
  const token = run(["token", "--admin"]);
  const headers = { Authorization: `Bearer ${token}` };
  const ask = async (query, variables) => {
    const body = JSON.stringify({ query, variables });
    return (await fetch(url, { method: "POST", headers: { ...headers, "content-type": "application/json" }, body })).json();
  };
  return { url, token, headers, run, ask };
}
