// One connection to the daemon, and whether it is still alive.

import { Client, type Transport, webSocket } from "dshd/client";

/** A daemon that is frozen closes nothing, so it is asked. It is silent once two further beats are due. */
const BEAT_MS = 600;
const SILENT_BEATS = 2;

/** The server sends something every second, also while it takes a long message. */
const STALLED_MS = 5000;
const DEAD_MS = 15_000;

/** A beat may have to wait behind this many characters. */
const LONG_CHARS = 32_000;

export interface Signs {
  /** How many beats have been due since the one that has no answer yet. */
  missedBeats: number;
  /** For how long nothing at all has come. */
  quietMs: number;
  /** A long message is ahead of that beat or of its answer. */
  isCarrying: boolean;
}

export function healthOf({ missedBeats, quietMs, isCarrying }: Signs): "fine" | "silent" | "dead" {
  if (quietMs >= DEAD_MS) return "dead";
  return (isCarrying ? quietMs >= STALLED_MS : missedBeats >= SILENT_BEATS) ? "silent" : "fine";
}

/** Dials. A connection that hangs is closed, so that the caller can dial again. */
export async function openLine(address: string, onSilence: (isSilent: boolean) => void): Promise<Client> {
  const socket = new WebSocket(address);
  const giveUp = setTimeout(() => socket.close(), DEAD_MS);
  const frames = await webSocket(socket).finally(() => clearTimeout(giveUp));

  const signs: Signs = { missedBeats: 0, quietMs: 0, isCarrying: false };
  let [sentChars, awaitsBeat, checkedAt] = [0, false, Date.now()];
  let end: (() => void) | undefined;
  // A socket that hangs does not tell of its own end for minutes.
  const close = (): void => {
    frames.close();
    end?.();
    end = undefined;
  };
  const transport: Transport = {
    listen(onMessage, onClose) {
      let pieces = "";
      end = onClose;
      // The frames are as relay.rs describes them.
      frames.listen((frame) => {
        signs.quietMs = 0;
        if (frame.startsWith("+")) {
          pieces += frame.slice(1);
          signs.isCarrying ||= pieces !== "";
        } else if (end) {
          const message = frame.startsWith("=") ? pieces + frame.slice(1) : frame;
          pieces = "";
          onMessage(message);
        }
      }, close);
    },
    send(text) {
      sentChars += text.length;
      frames.send(text);
    },
    close,
  };
  const client = await Client.over(() => Promise.resolve(transport));

  const beat = async (): Promise<void> => {
    [awaitsBeat, signs.isCarrying, sentChars] = [true, sentChars > LONG_CHARS, 0];
    await client.call("scope/data").catch(() => undefined);
    [awaitsBeat, signs.isCarrying, signs.missedBeats] = [false, false, 0];
    onSilence(false);
  };
  const timer = setInterval(() => {
    // While the page slept it could hear nothing, so little of that time counts.
    signs.quietMs += Math.max(0, Math.min(Date.now() - checkedAt, STALLED_MS));
    checkedAt = Date.now();
    if (awaitsBeat) signs.missedBeats++;
    else if (!document.hidden) void beat();
    const health = healthOf(signs);
    if (health === "dead") close();
    else onSilence(health === "silent");
  }, BEAT_MS);
  void client.closed().then(() => clearInterval(timer));
  return client;
}
