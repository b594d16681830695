/** Builds the page into amla_runner/playground. With --check it writes nothing, and fails if those files are stale. */

import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";

import { build } from "esbuild";

const web = join(import.meta.dirname, "..");
const target = join(web, "../amla_runner/playground");
const read = (...parts: string[]) => readFileSync(join(web, ...parts));

function licences(): string {
  const { dependencies } = JSON.parse(read("package.json").toString()) as { dependencies: Record<string, string> };
  const texts = Object.entries(dependencies).map(
    ([name, version]) => `${name} ${version}\n\n${read("node_modules", name, "LICENSE").toString().trim()}\n`,
  );
  const ours = `amla\n\n${read("../LICENSE").toString().trim()}\n`;
  const guest = "What is compiled into guest.wasm is listed in amla's THIRD_PARTY_NOTICES.txt.\n";
  return [ours, guest, ...texts].join(`\n${"-".repeat(79)}\n`);
}

const { outputFiles } = await build({
  absWorkingDir: web,
  entryPoints: {
    page: "src/page/main.ts",
    worker: "src/sandbox/worker.ts",
    style: "src/style/index.css",
    index: "src/index.html",
    icon: "src/icon.svg",
  },
  loader: { ".html": "copy", ".svg": "copy", ".woff2": "file" },
  assetNames: "[name]",
  target: "es2024",
  bundle: true,
  minify: true,
  legalComments: "none",
  outdir: target,
  write: false,
});
const files = new Map(outputFiles.map((file) => [basename(file.path), Buffer.from(file.contents)]));
files.set("licenses.txt", Buffer.from(licences()));

if (process.argv.includes("--check")) {
  const present = readdirSync(target);
  const isFresh = (name: string) => present.includes(name) && files.get(name)?.equals(readFileSync(join(target, name)));
  const stale = [...new Set([...present, ...files.keys()])].filter((name) => !isFresh(name));
  if (stale.length > 0) {
    console.log(`Not what the source builds: ${stale.join(", ")}. Run \`npm run build\` in web/.`);
    process.exitCode = 1;
  }
} else {
  rmSync(target, { recursive: true, force: true });
  mkdirSync(target);
  for (const [name, content] of files) writeFileSync(join(target, name), content);
}
