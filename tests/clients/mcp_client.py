"""Declines, mistypes and approves through the official client. Arguments: BINARY MODE."""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters
from mcp.types import ElicitRequestParams, ElicitResult


async def main(binary: str, mode: str) -> None:
    turns = iter(["decline", "mistype", "approve"])

    async def answer(_context: object, form: ElicitRequestParams) -> ElicitResult:
        turn = next(turns)
        if turn == "decline":
            return ElicitResult(action="decline")
        typed = form.message.splitlines()[-1] if turn == "approve" else "yes"
        return ElicitResult(action="accept", content={"confirmation": typed})

    env = {**os.environ, "COUNTERSIGN_MCP_ALLOW_EXECUTION": "1"}
    server = StdioServerParameters(command=binary, args=["mcp"], env=env)
    async with Client(server, mode=mode, elicitation_callback=answer) as client:
        await client.list_tools()
        wanted = {"source": "repo", "checks": [{"name": "it", "argv": ["canary"]}]}
        plan = await client.call_tool("countersign_inspect", wanted)
        request = {"digest": plan.structured_content["digest"], "wait_ms": 600_000}
        tool = "countersign_request_execution"
        results = [await client.call_tool(tool, request) for _ in range(3)]
        *refused, run = (result.structured_content for result in results)
        resource = await client.read_resource(f"countersign://runs/{run['run_id']}")
        seen = {
            "version": client.protocol_version,
            "refusals": [why["error"] for why in refused],
            "run": run,
            "resource": json.loads(resource.contents[0].text),
        }
    print(json.dumps(seen))


asyncio.run(main(*sys.argv[1:]))
