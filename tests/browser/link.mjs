// The network between the page and its server: it can be slow, and it can go down.

import { once } from "node:events";
import { connect, createServer } from "node:net";

/** Leads to the server at `address`, with a round trip of `delayMs`. */
export async function openLink(address, delayMs) {
  const url = new URL(address);
  const [port, sockets] = [Number(url.port), new Set()];
  let [isUp, deaf] = [true, new Set()];
  const later = (work) => (delayMs ? setTimeout(work, delayMs / 2) : work());
  const forward = (from, to) => {
    sockets.add(from.setNoDelay());
    from.on("data", (data) => later(() => deaf.has(to) || to.destroyed || to.write(data)));
    from.on("close", () => (sockets.delete(from), later(() => to.end())));
    from.on("error", () => undefined);
  };
  const pages = new Set();
  const server = createServer((page) => {
    if (!isUp) return page.destroy();
    const daemon = connect(port, "127.0.0.1");
    pages.add(page.on("close", () => pages.delete(page)));
    forward(page, daemon);
    forward(daemon, page);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  url.port = server.address().port;
  return {
    url: url.href,
    wasCut: false,
    /** From now on calls arrive, and their answers do not, until the link is cut. */
    loseAnswers: () => (deaf = new Set(pages)),
    /** Ends all connections, with what is on its way, and refuses new ones. */
    cut() {
      [isUp, this.wasCut] = [false, true];
      for (const socket of sockets) socket.destroy();
    },
    restore: () => (isUp = true),
    close() {
      this.cut();
      server.close();
    },
  };
}
