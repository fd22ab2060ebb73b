//! What is malformed gets an error with its id, and the server lives on.

use serde_json::{Value, json};

use crate::rig::{
    Client, World,
    mcp::{MODERN, VERSIONS},
};

#[test]
fn a_malformed_line_gets_an_error_with_its_id() {
    let world = World::new();
    let oversized = json!({"id": "big", "jsonrpc": "2.0", "method": "ping", "params": {"pad": "x".repeat(2 << 20)}});
    for version in VERSIONS {
        let mut client = Client::start(&world, version);
        for (line, id, code) in [
            (b"{not json".to_vec(), Value::Null, -32700),
            (b"\xff\xfe".to_vec(), Value::Null, -32700),
            ("[".repeat(100_000).into(), Value::Null, -32700),
            (b"[]".to_vec(), Value::Null, -32600),
            (br#"{"jsonrpc":"2.0","id":null,"method":"ping"}"#.to_vec(), Value::Null, -32600),
            (br#"{"jsonrpc":"2.0","id":"a"}"#.to_vec(), json!("a"), -32600),
            (br#"{"jsonrpc":"1.0","id":900,"method":"ping"}"#.to_vec(), json!(900), -32600),
            (br#"{"jsonrpc":"2.0","id":901,"method":"tools/call","params":7}"#.to_vec(), json!(901), -32602),
            (oversized.to_string().into(), json!("big"), -32600),
        ] {
            client.send_bytes(&[b"\r\n", &line[..], b"\r\n"].concat());
            let reply = client.next(|_| true);
            assert_eq!((&reply["id"], &reply["error"]["code"]), (&id, &json!(code)), "{version}: {reply}");
        }
        assert!(client.ask("tools/list", json!({}))["result"]["tools"].is_array());
        assert_eq!(client.close(), Some(0));
    }
}

#[test]
fn a_malformed_call_gets_an_error_with_its_id() {
    let world = World::new();
    let call = |tool: &str, arguments: Value| json!({"name": format!("countersign_{tool}"), "arguments": arguments});
    for version in VERSIONS {
        let mut client = Client::start(&world, version);
        for params in [json!({}), call("approve", json!({})), call("plan", json!([]))] {
            assert_eq!(client.ask("tools/call", params.clone())["error"]["code"], -32602, "{version}: {params}");
        }
        assert_eq!(client.ask("no/such", json!({}))["error"]["code"], -32601);
        assert_eq!(client.call("request_execution", json!({"digest": "0".repeat(64)}))["error"], "unknown_plan");
        assert_eq!(client.call("get_run", json!({"run_id": "0".repeat(32)}))["error"], "unknown_run");
    }
}

#[test]
fn the_instructions_name_only_tools_that_are_offered() {
    let world = World::new();
    for (toolsets, can_run) in [("run", true), ("evidence", false), ("memory", false)] {
        let mut client = Client::start_with(&world, MODERN, json!({}), &["--toolsets", toolsets], "0");
        let said = client.ask("server/discover", json!({}))["result"]["instructions"].to_string();
        assert!(said.contains("untrusted") && said.contains("countersign_inspect") == can_run, "{said}");
        assert!(said.contains("a pass only for verdict"), "{said}");
    }
}
