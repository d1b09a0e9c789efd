// What the outbox holds, and which of it may go now. It does no I/O.

import type { api } from "dshd/client";

import type { Choices } from "./agent.ts";
import type { Attachment } from "./attachments.ts";

interface Common {
  /** Also the key of its input, so that sending it again adds nothing. */
  key: string;
  session: string;
  /** Gives the order. */
  at: number;
  /** The tab that works on it, for as long as that lives. */
  tab: string;
  /** Present until the service has said that the session is made. */
  create?: Choices | undefined;
  /** The service may have it. */
  wasTried?: boolean;
}

export interface Message extends Common {
  kind: "message";
  text: string;
  attachments: Attachment[];
  delivery: api.Delivery;
  /** What the user typed for it. Only that may name an image, and it is what comes back. */
  typed?: string;
  /** It goes without the images that it names and that cannot be attached. */
  insists?: boolean;
}

/** A `/command` or a `!command`. */
export interface Command extends Omit<Message, "kind"> {
  kind: "command";
  /** It runs once the agent has no work. */
  isQueued?: boolean;
  /** It has begun, and the queue waits for its end. */
  holdsQueue?: boolean;
  /** It has begun, and nothing waits for it. */
  isBeside?: boolean;
}

/** Takes input back from the service, and gives what that dropped to the composer. */
export interface Recall extends Common {
  kind: "stop" | "withdraw";
  /** The inputs that the user saw, or had sent. */
  keys: string[];
  /** The position in the log from which they are queued, and that from which they are dropped. */
  queuedFrom: number;
  droppedFrom: number;
}

export type Entry = Message | Command | Recall;

export function isTyped(entry: Entry): entry is Message | Command {
  return entry.kind === "message" || entry.kind === "command";
}

/** Says of each of a session's entries whether it may go, waits for a command or the turn, or is next in line. */
export function standing(entries: Entry[]): ("due" | "held" | "next")[] {
  const [onTheirWay, held] = [[] as string[], [] as string[]];
  return entries.map((entry) => {
    if (!isTyped(entry)) {
      const waits = onTheirWay.some((key) => entry.keys.includes(key));
      onTheirWay.push(entry.key);
      return waits ? "next" : "due";
    }
    const queues = entry.kind === "command" ? entry.isQueued : entry.delivery === "queue";
    const stands = queues && held.length > 0 ? "held" : onTheirWay.length > 0 ? "next" : "due";
    if (stands === "held" || (entry.kind === "command" && (entry.isQueued || entry.holdsQueue)))
      held.push(entry.key);
    else if (entry.kind === "message" || !entry.isBeside) onTheirWay.push(entry.key);
    return stands;
  });
}
