// What the agent and its subagents keep running: jobs, terminals, and processes that commands have left.

import type { api } from "dshd/client";
import { useEffect, useState } from "preact/hooks";

import { agents } from "./catalog.ts";
import { keep } from "./daemon.ts";

/** Undefined until they are known. A session that is not open has none. */
export function useJobs(session: string): api.BackgroundJob[] | undefined {
  const [jobs, setJobs] = useState<api.BackgroundJob[]>();
  const isOpen = agents.value.some((agent) => agent.session === session);
  useEffect(() => {
    if (!isOpen) return;
    const stop = new AbortController();
    keep((client) => client.call("insight.watchJobs", { session }), setJobs, stop.signal);
    return () => (stop.abort(), setJobs(undefined));
  }, [session, isOpen]);
  return isOpen ? jobs : [];
}
