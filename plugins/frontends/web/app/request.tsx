// A past request to the model, as the services rebuild it.

import type { api } from "dshd/client";
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";

import { call } from "./state/daemon.ts";
import { textOf } from "./state/transcript.ts";
import { Json } from "./ui/code.tsx";
import { useLoad } from "./ui/hooks.ts";
import { Copy, Fold, Problem } from "./ui/parts.tsx";
import { t } from "./ui/text.ts";

/** A longer body, as one with images, is shown up to here. Copying takes all of it. */
const BODY_CHARS = 200_000;

/** The HTTP body of a step's last request. */
export function Wire({ session, step }: { session: string; step: number }): VNode {
  const { value, error } = useLoad(() => call("llm.wire", { session, step }), [session, step]);
  const shown = useMemo(() => indented(value?.body.slice(0, BODY_CHARS) ?? ""), [value]);
  if (!value) return <Problem text={error} />;
  const { body, warning } = value;
  return (
    <>
      <Problem text={warning} />
      <div class="row spread">
        <p class="note">
          {t("The HTTP body that the server got.")}{" "}
          {body.length > BODY_CHARS && t("Only its start is shown. Copy it to get all of it.")}
        </p>
        <Copy text={body} />
      </div>
      <pre class="plain wire">{shown}</pre>
    </>
  );
}

/** Adds only white space. Parsing would round long numbers, and fail on a body that is cut. */
function indented(json: string): string {
  let depth = 0;
  const line = (): string => `\n${"  ".repeat(Math.max(0, depth))}`;
  return json.replace(/"(?:[^"\\]|\\.)*"?|\[\]|\{\}|[[\]{},:]/g, (token) => {
    if (token === "[" || token === "{") return (depth++, token + line());
    if (token === "]" || token === "}") return (depth--, line() + token);
    return token === "," ? token + line() : token === ":" ? ": " : token;
  });
}

/** The prompt, the tools and the messages at a position of the log. */
export function History({ session, position }: { session: string; position: number }): VNode {
  const { value, error } = useLoad(() => historyAt(session, position), [session, position]);
  if (!value) return <Problem text={error} />;
  const { system, tools, ...sampling } = value.header;
  return (
    <>
      <div class="row spread">
        <p class="note">{t("As the log has it. The provider's settings may change what is sent.")}</p>
        <Copy text={JSON.stringify(value, null, 2)} />
      </div>
      <Json value={sampling} />
      <Fold summary={t("System prompt")}>{() => <p class="plain">{system}</p>}</Fold>
      <Fold summary={`${t("Tools")} (${tools.length})`}>{() => <Json value={tools} />}</Fold>
      {value.messages.map((message) => (
        <Fold
          summary={[<b>{message.role}</b>, <span class="clip">{textOf(message.content).slice(0, 200)}</span>]}
        >
          {() => <Json value={message} />}
        </Fold>
      ))}
    </>
  );
}

async function historyAt(
  session: string,
  position: number,
): Promise<{ header: api.Header; messages: api.Message[] }> {
  let page = await call("sessions.history", { session, position });
  let [header, messages] = [page.header!, page.messages];
  while (page.more) {
    page = await call("sessions.history", { session, position, since: page.cursor });
    [header, messages] = page.header
      ? [page.header, page.messages]
      : [header, messages.concat(page.messages)];
  }
  return { header, messages };
}
