import { Code, type Error as WireError } from "./api.ts";

/** An error with a code. Throw one to choose what the caller gets; a failed call rejects with one. */
export class RpcError extends Error {
  override name = "RpcError";
  readonly code: number;
  readonly data: unknown;

  constructor(code: number, message: string, data?: unknown) {
    super(message);
    this.code = code;
    this.data = data;
  }

  /** Whether a call that is safe to repeat should be made again. */
  get interrupted(): boolean {
    return this.code === Code.OUTCOME_UNKNOWN || this.code === Code.AGAIN;
  }
}

export function cancelled(): RpcError {
  return new RpcError(Code.CANCELLED, "cancelled");
}

/** Whether the error points at a fault in the plugin's code, rather than a failure that it meant. */
export function isBug(error: unknown): boolean {
  return !(error instanceof RpcError) || error.code === Code.FORBIDDEN;
}

/** Whatever was thrown, for the wire. A bug's message ends with its place in the author's code. */
export function toWire(error: unknown): WireError {
  const place = isBug(error) ? authorFrames(error)[0]?.match(/([^/]+:\d+:\d+)\)?$/)?.[1] : undefined;
  const suffix = place ? ` (at ${place})` : "";
  if (error instanceof RpcError)
    return { code: error.code, message: error.message + suffix, data: error.data };
  return { code: Code.FAILED, message: headline(error) + suffix };
}

/** The error with its stack, less the frames of the SDK and of Node. */
export function report(error: unknown): string {
  return [headline(error), ...authorFrames(error)].join("\n");
}

function headline(error: unknown): string {
  if (!(error instanceof Error))
    return typeof error === "object" ? JSON.stringify(error) : `${error as string}`;
  const kind = ["Error", "RpcError"].includes(error.name) ? "" : `${error.name}: `;
  return kind + error.message + (error.cause instanceof Error ? `: ${error.cause.message}` : "");
}

function authorFrames(error: unknown): string[] {
  const lines = error instanceof Error ? (error.stack ?? "").split("\n") : [];
  const frames = lines.filter((line) => /^\s+at (.*[( ])?(file:\/\/)?\/.*:\d+:\d+\)?$/.test(line));
  return frames.map((frame) => frame.replace(/file:\/\/(\S+)/, (_, path: string) => decodeURI(path)));
}
