"""Audit logs that a real engine wrote, for the tests of replay and inventory."""

import asyncio
import json
import sqlite3
from contextlib import closing

from admitd.contracts.types import Caller, Request
from admitd.engine.actors import Actor
from admitd.state.folder import StateFolder
from tests.benchmarks.replay import engine_in
from tests.support.authoring import admitd
from tests.support.policy_tools import json_lines, saved, shop

OWNER = Actor("user:owner")


def who(session="s", subject="agent:a", **more):
    return Caller("shop", subject, session, **more)


class Agent:
    def __init__(self, engine):
        self.engine, self.ids = engine, {}

    async def call(self, name, tool, arguments=None, caller=None, **more):
        text = arguments if isinstance(arguments, str) else json.dumps(arguments or {})
        request = Request(caller or who(), tool, arguments=text, **more)
        [decision] = await self.engine.admitter.admit([request])
        self.ids.setdefault(decision.id, name)
        return decision

    async def answer(self, decision, approve):
        await self.engine.approvals.decide(OWNER, decision.approval_id, approve, "")


class Log:
    def __init__(self, folder, script, registry=None):
        self.folder, self.state = folder, folder / "state"

        async def write():
            async with engine_in(folder, registry or shop()) as engine:
                agent = Agent(engine)
                await script(agent)
                return agent.ids

        self.names = asyncio.run(write())

    def words(self, candidate, command="replay"):
        return command, saved(self.folder / "candidate", candidate), "--state", self.state

    def replay(self, candidate, *flags):
        found = json_lines(*self.words(candidate), *flags)
        return {self.names[f["id"]]: f.get("unjudged") or f["after"]["outcome"] for f in found}

    def sql(self, statement, *parameters):
        with closing(sqlite3.connect(StateFolder(self.state).database)) as database, database:
            database.execute(statement, parameters)

    def seq_of(self, name):
        records = json_lines_of_export(self.state)
        return next(each["seq"] for each in records if self.names.get(each["id"]) == name)


def json_lines_of_export(state):
    return map(json.loads, admitd("audit", "export", "--state", state).stdout.splitlines())
