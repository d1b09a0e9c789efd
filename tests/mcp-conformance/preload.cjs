// Loaded before the suite. It changes none of its checks.
const fs = require("node:fs");
const { Server } = require("node:net");

// The suite imports this for a command that we do not use, and Node 20 lacks it.
if (!fs.globSync) {
  const hook = `export async function load(url, context, next) {
    const loaded = await next(url, context);
    if (!url.endsWith("conformance/dist/index.js")) return loaded;
    return { ...loaded, source: String(loaded.source).replace(/globSync as \\w+,/, "") };
  }`;
  if (require("node:worker_threads").isMainThread) {
    require("node:module").register(`data:text/javascript,${encodeURIComponent(hook)}`);
  }
}

// Left alone, its servers would listen on every interface. They read their port at once, and a host given to
// `listen` would be bound only later.
const bind = Server.prototype._listen2;
Server.prototype._listen2 = function (_address, port, _family, ...rest) {
  return bind.call(this, "127.0.0.1", port, 4, ...rest);
};
