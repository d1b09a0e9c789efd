import type { VNode } from "preact";

import type { Session } from "../state/session.ts";
import { CommitButton } from "./commit.tsx";

export function Review({ session }: { session: Session }): VNode {
  return (
    <div class="page">
      <CommitButton session={session} />
    </div>
  );
}
