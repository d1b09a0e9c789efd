// Bundles the page: `node build.mjs FOLDER`, in a directory that has the npm packages.

import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";

const esbuild = createRequire(resolve("package.json"))("esbuild");
const outdir = resolve(process.argv[2]);
const source = (name) => fileURLToPath(new URL(name, import.meta.url));

const { outputFiles } = esbuild.buildSync({
  entryPoints: [
    { in: source("main.tsx"), out: "app" },
    { in: source("styles/index.css"), out: "app" },
  ],
  nodePaths: [join(process.cwd(), "node_modules")],
  tsconfig: source("tsconfig.json"),
  bundle: true,
  // What is imported with `import()` is loaded at first use.
  splitting: true,
  minify: true,
  format: "esm",
  target: "es2023",
  charset: "utf8",
  write: false,
  outdir,
});
mkdirSync(outdir, { recursive: true });
for (const old of readdirSync(outdir).filter((name) => /\.(js|css)\.gz$/.test(name)))
  rmSync(join(outdir, old));
for (const { path, contents } of outputFiles) writeFileSync(`${path}.gz`, gzipSync(contents, { level: 9 }));
