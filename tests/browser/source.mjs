import { join } from "node:path";

import { buildSync } from "esbuild";

import { REPOSITORY } from "./support.mjs";

/** Imports a module of the page that needs no browser. */
export function load(file) {
  const entryPoints = [join(REPOSITORY, "plugins/frontends/web/app", file)];
  const { outputFiles } = buildSync({ entryPoints, bundle: true, format: "esm", write: false });
  return import(`data:text/javascript;base64,${Buffer.from(outputFiles[0].contents).toString("base64")}`);
}
