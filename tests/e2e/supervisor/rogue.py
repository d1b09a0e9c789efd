"""A plugin with no SDK that behaves, or misbehaves, as its config and its callers say.

It notes each lifecycle request as a line of `journal` in the home. Config: `fail`, `exit` or `hang`
name a lifecycle request at which to do so; `add` and `mount` are done during `activate`; `farewell`
is called during `deactivate`, and with `reopen` its scope is opened then; its listeners pass `next`
on as their changes, or give `answer`, after making the call `first`. With `--stubborn` it ignores TERM and the end of its input.
"""
import json, os, signal, subprocess, sys, threading, time

VERSION = 1
init, config, pending, lock = {}, {}, {}, threading.Lock()
ids = iter(range(1, 10**9))


def send(**message):
    with lock:
        sys.stdout.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
        sys.stdout.flush()


class Refusal(Exception):
    pass


def call(method, params, parent=None):
    number, done = next(ids), threading.Event()
    pending[number] = [done]
    send(id=number, method=method, params={"_meta": {"parent": parent}, **params})
    done.wait()
    reply = pending.pop(number)[1]
    if "error" in reply:
        raise Refusal(reply["error"])
    return reply["result"]


def note(text):
    with open(os.path.join(init["home"], "journal"), "a") as journal:
        journal.write(f"{init['id']} {text}\n")


def lifecycle(method, params):
    if method == "initialize":
        init.update(params)
        config.update(params["config"])
    detail = params.get("reason") or ("removed" if params.get("removed") else "")
    if method == "deactivate" and "farewell" in config:
        detail += " " + call(config["farewell"], {})["id"]
    if method == "deactivate" and "reopen" in config:
        call("scope/open", {"name": init["scope"]})
    note(f"{method} {detail}".strip())
    if method == "activate":
        for effect in config.get("add", []):
            call("effect/add", {"effect": effect})
        for mount in config.get("mount", []):
            call("entry/mount", mount)
    if config.get("exit") == method:
        print("it all went wrong", file=sys.stderr, flush=True)
        os._exit(3)
    if config.get("hang") == method:
        time.sleep(600)
    if config.get("fail") == method:
        raise Refusal({"code": 1, "message": "not today"})
    return {}


def handle(number, method, params):
    act = method.partition(".")[2]
    if method in ("initialize", "activate", "deactivate", "shutdown"):
        return lifecycle(method, params)
    if method == "event/handle":
        note("hears " + params["event"])
        if config.get("fail") == "event":
            raise Refusal({"code": 1, "message": "not today"})
        if config.get("hang") == "event":
            time.sleep(600)
        if "first" in config:
            call(config["first"]["method"], config["first"]["params"], number)
        if params["mode"] != "waterfall" or "answer" in config:
            return config.get("answer")
        return call("event/next", {"changes": config.get("next", {})}, number)
    if method == "contribution/call":
        return f"{init['id']}:{params['input']}"
    if act == "hello":
        return {"id": init["id"], "pid": os.getpid(), "version": VERSION, "config": config}
    if act == "echo":
        send(method="$/progress", params={"id": number, "value": "on my way"})
        return params
    if act == "nan":
        return float("nan")
    if act == "call":
        return call(params["method"], params.get("params", {}), number)
    if act == "recurse":
        return call(params["to"] + ".recurse", {"to": params["from"], "from": params["to"]}, number)
    if act == "hold":
        send(method="$/progress", params={"id": number, "value": os.getpid()})
        while not os.path.exists(params["until"]):
            time.sleep(0.005)
        return VERSION
    if act == "exit":
        os._exit(3)
    if act == "break_off":
        os.write(1, f'{{"jsonrpc":"2.0","id":{json.dumps(number)},"result":{{"text":"the first ha'.encode())
        os._exit(4)
    if act == "abort":
        os.abort()
    if act == "garbage":
        sys.stdout.buffer.write(b'Listening!\n\xff\xfe\x00\n{"id": 1}\n[1]\n{"id":[],"result":1}\n' + b"[" * 9999 + b"\n")
        return "said"
    if act == "oversize":
        return "x" * (33 << 20)
    if act == "flood":
        for _ in range(20000):
            print("noise " * 20, file=sys.stderr)
            send(method="$/progress", params={"id": 999999, "value": "noise"})
            send(method="nobody.listens", params={})
        return "done"
    if act == "stream":
        for _ in range(params["mebibytes"]):
            send(method="$/progress", params={"id": number, "value": "x" * (1 << 20)})
        note("streamed")
        return "done"
    if act == "litter":
        script = "trap '' TERM; setsid sleep 600 >&- & echo $!; (env -i sleep 600 >&- & echo $!); echo $$; exec sleep 600"
        shell = subprocess.Popen(["sh", "-c", script], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
        return [int(shell.stdout.readline()) for _ in range(3)]
    raise Refusal({"code": -32601, "message": "no such method"})


def serve(number, method, params):
    try:
        send(id=number, result=handle(number, method, params))
    except Refusal as refusal:
        send(id=number, error=refusal.args[0])
    except (KeyError, TypeError) as error:
        send(id=number, error={"code": -32602, "message": repr(error)})


if "--stubborn" in sys.argv:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
for line in sys.stdin:
    message = json.loads(line)
    method = message.get("method")
    if method is None:
        if message["id"] in pending:
            pending[message["id"]].append(message)
            pending[message["id"]][0].set()
    elif method.endswith(".spin"):
        while True:
            pass
    elif method.endswith(".deafen"):
        time.sleep(600)
    elif "id" in message:
        threading.Thread(target=serve, args=(message["id"], method, message["params"]), daemon=True).start()
if "--stubborn" in sys.argv:
    time.sleep(600)
