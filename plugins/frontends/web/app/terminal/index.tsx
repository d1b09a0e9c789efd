import type { VNode } from "preact";

import type { Session } from "../state/session.ts";

export function Terminals({ session }: { session: Session }): VNode {
  return <div class="page">{session.id}</div>;
}
