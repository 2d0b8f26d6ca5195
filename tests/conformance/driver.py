"""The Python client's conformance driver. proto/conformance/README.md has the protocol."""

import asyncio
import json
import struct
import sys
from pathlib import Path

import msgspec

import admitd


def say(line):
    print(json.dumps(line), flush=True)


def caller_of(fields):
    return msgspec.convert(fields, admitd.Caller)


async def admit(socket, calls):
    async with admitd.AsyncClient(socket=socket, timeout=60) as shared:
        resolving = asyncio.Semaphore(16)

        async def decide(call):
            client = shared.with_caller(
                caller_of({"session": shared.caller.session, **call["caller"]})
            )
            arguments, facts = call["arguments"], call.get("facts")
            if call.get("native"):
                arguments = json.loads(arguments)
            decision = await client.admit(
                call["tool"],
                arguments,
                facts=facts,
                version=call.get("version", ""),
                want_receipt=call.get("want_receipt", False),
            )
            own = None
            if not isinstance(decision, admitd.Denied):
                async with resolving:
                    tool = await client.resolve(call["tool"], version=call.get("version", ""))
                own = {
                    "definition_digest": admitd.definition_digest(tool.definition),
                    "input_digest": admitd.input_digest(arguments),
                }
                own["action_digest"] = admitd.action_digest(
                    client.caller,
                    tool.name,
                    tool.version,
                    *own.values(),
                    admitd.input_digest(facts),
                )
            fields = msgspec.to_builtins(decision)
            return {"receipt": "", **fields, "outcome": decision.outcome, "own": own}

        answers = await asyncio.gather(*map(decide, calls), return_exceptions=True)
    return {"decisions": [{"error": str(a)} if isinstance(a, Exception) else a for a in answers]}


async def canonical(texts):
    return {"texts": [admitd.canonicalize(json.loads(text, parse_int=float)) for text in texts]}


async def numbers(bits):
    values = (struct.unpack(">d", bytes.fromhex(each.zfill(16)))[0] for each in bits)
    return {"texts": [admitd.canonicalize(value) for value in values]}


async def digest(texts):
    def one(text):
        try:
            return admitd.input_digest(text)
        except admitd.InvalidArguments:
            return None

    return {"digests": [one(text) for text in texts]}


async def action(fields):
    caller = admitd.Caller(
        fields["project"], fields["subject"], on_behalf_of=fields["onBehalfOf"], cwd=fields["cwd"]
    )
    rest = (fields[name] for name in ("tool", "version", "definition", "input", "facts"))
    return {"digest": admitd.action_digest(caller, *rest)}


async def verify(**fields):
    return {"id": admitd.verify_receipt(**fields)["jti"]}


async def count(socket, caller, file, times, leases):
    tools = admitd.Toolbox()

    @tools.tool(effect="write")
    async def increment(path: str) -> None:
        number = int(Path(path).read_text() or 0)
        await asyncio.sleep(0.001)
        Path(path).write_text(str(number + 1))

    async with admitd.AsyncClient(caller_of(caller), socket=socket) as client:
        session = admitd.AsyncSession(tools, client)
        for _ in range(times):
            if not leases:
                await increment(file)
            elif not (result := await session.call("increment", {"path": file})).ok:
                raise RuntimeError(result.text)
    return {"done": times}


class ScriptedCall:
    def __init__(self, index, script, disposals):
        self.index, self.script, self.disposals = index, script, disposals
        self.began, self.started = asyncio.Event(), asyncio.Event()
        self.cancel = admitd.Cancellation()
        self.runs, self.saw_cancel = 0, False

    async def make(self, session, calls):
        if "after_start_of" in self.script:
            await calls[self.script["after_start_of"]].started.wait()
        self.began.set()
        result = await session.call(
            self.script["tool"], self.script["arguments"], cancel=self.cancel
        )
        seen = {"runs": self.runs, "saw_cancel": self.saw_cancel}
        return {name: getattr(result, name) for name in ("error_type", "text", "truncated")} | seen

    async def handle(self, arguments, context):
        step = self.script["attempts"][min(self.runs, len(self.script["attempts"]) - 1)]
        self.runs += 1
        context.on_close(lambda: self.dispose(step))
        say({"event": "started", "call": self.index})
        self.started.set()
        if "cancel_after_ms" in self.script:
            delay = self.script["cancel_after_ms"] / 1000
            asyncio.get_running_loop().call_later(delay, self.cancel.cancel)
        try:
            await asyncio.sleep(step.get("sleep_ms", 0) / 1000)
        finally:
            self.saw_cancel |= context.cancel.cancelled
        if "error" in step:
            raise (admitd.TransientError if step["error"] == "transient" else RuntimeError)(
                "failed"
            )
        if "json" in step:
            return admitd.Output(json=step["json"])
        if step.get("echo"):
            return admitd.canonicalize(arguments)
        return step["text"] * step.get("repeat", 1)

    def dispose(self, step):
        self.disposals.append(self.index)
        if step.get("dispose_fails"):
            raise RuntimeError("cannot dispose")


async def scenario(socket, caller, scenario):
    disposals = []
    calls = [ScriptedCall(n, script, disposals) for n, script in enumerate(scenario["calls"])]
    tools = admitd.Toolbox()

    @tools.before
    def change(draft):
        draft.arguments |= calls[draft.arguments["n"]].script.get("set", {})

    @tools.fallback
    async def handle(arguments, context):
        return await calls[arguments["n"]].handle(arguments, context)

    async with (
        admitd.AsyncClient(caller_of(caller), socket=socket) as client,
        admitd.AsyncSession(tools, client) as session,
    ):
        running = asyncio.gather(*(call.make(session, calls) for call in calls))
        if "close_after_ms" in scenario:
            for call in calls:
                await call.began.wait()
            await asyncio.sleep(scenario["close_after_ms"] / 1000)
            await session.close()
        results = await running
    return {"results": results, "disposed": len(disposals)}


def main():
    ops = (admit, canonical, numbers, digest, action, verify, count, scenario)
    by_name = {op.__name__: op for op in ops}
    with asyncio.Runner() as runner:
        for line in sys.stdin.buffer:
            try:
                request = json.loads(line)
                say(runner.run(by_name[request.pop("op")](**request)))
            except Exception as error:
                say({"error": f"{type(error).__name__}: {error}"})


if __name__ == "__main__":
    main()
