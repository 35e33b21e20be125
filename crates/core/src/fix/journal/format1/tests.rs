use driftscope_testkit::in_project;
use serde_json::{Value as Json, json};

use super::Journal;

fn fixture() -> Json {
    serde_json::from_slice(
        &std::fs::read(in_project("tests/fixtures/version-1.journal.json")).unwrap(),
    )
    .unwrap()
}

/// As it is saved today, with the field that it predates.
fn completed() -> Json {
    let mut journal = fixture();
    for entry in journal["entries"].as_array_mut().unwrap() {
        let step = entry["step"].as_object_mut().unwrap();
        step.insert("vacancies".to_owned(), json!([]));
    }
    journal
}

fn saved_again(stored: &Json) -> Json {
    serde_json::to_value(Journal::parse(stored.to_string().as_bytes()).unwrap()).unwrap()
}

#[test]
fn a_released_journal_is_saved_as_it_was_read() {
    assert_eq!(saved_again(&fixture()), completed());
}

#[test]
fn what_the_gate_judged_keeps_its_stored_form() {
    let rule = json!({ "group": "sg-1", "direction": "ingress", "protocol": "tcp", "from": 1, "to": 2, "peer": { "range": "::/0" } });
    let target = json!({ "group": "arn", "id": "i-1", "port": 80, "zone": null });
    let harms = [
        json!({ "loses": rule }),
        json!({ "opens": rule }),
        json!({ "last_way_in": rule }),
        json!({ "last_target": target }),
    ];
    let shifts =
        |at| json!([{ "rule": rule, "at": [at], "others": ["eni-3"], "besides": ["tcp 1 ::/0"] }]);
    let mut stored = completed();
    stored["vacates"] =
        json!({ "scope": { "access": "", "region": "r" }, "group": "sg-1", "except": [] });
    let entry = &mut stored["entries"][0];
    entry["step"]["risks"] =
        json!(harms.map(|harm| json!({ "traffic": { "harm": harm, "words": "w" } })));
    entry["lost"] = shifts("eni-1");
    entry["gained"] = shifts("eni-2");
    entry["effects"] =
        json!([{ "scope": { "access": "", "region": "r" }, "change": { "register": target } }]);
    entry["stopped"] = json!({
        "early": entry["effects"], "removals": [], "late": [],
        "departing": [{ "kind": "interface", "id": "eni-1" }], "destroyed": ["i-1"], "unjudged": ["a.b"],
    });
    assert_eq!(saved_again(&stored), stored);
}

#[test]
fn every_change_keeps_its_stored_form() {
    let rule = |direction, peer| json!({ "group": "sg-1", "direction": direction, "protocol": "tcp", "from": 1, "to": 2, "peer": peer });
    let target = json!({ "group": "arn", "id": "i-1", "port": 80, "zone": null });
    let group = json!({ "id": "sg-1", "name": "n", "vpc": "vpc-1" });
    let mut changes = vec![
        json!({ "add_rule": { "rule": rule("ingress", json!({ "range": "::/0" })), "description": "d" } }),
        json!({ "remove_rule": { "rule": rule("egress", json!({ "group": "sg-2" })), "description": "" } }),
        json!({ "modify_rule": {
            "id": "sgr-1",
            "from": [rule("ingress", json!({ "prefix_list": "pl-1" })), "a"],
            "to": [rule("ingress", json!({ "prefix_list": "pl-2" })), "b"],
        } }),
        json!({ "add_rule": { "rule": rule("ingress", json!({ "group": "sg-2" })), "description": "", "peer_account": "1" } }),
        json!({ "attributes": { "kind": "balancer_attributes", "arn": "a", "from": { "a": "1", "b": "2" }, "to": { "a": "3", "b": "4" } } }),
        json!({ "register": target }),
        json!({ "deregister": target }),
        json!({ "health_check": { "group": "arn", "from": { "path": "/a" }, "to": { "path": "/b" } } }),
        json!({ "create_group": group }),
        json!({ "delete_group": group }),
    ];
    for kind in [
        "interface",
        "cache_cluster",
        "replication_group",
        "balancer",
    ] {
        let membership = json!({ "holder": { "kind": kind, "id": "x" }, "name": "n", "group": "sg-1", "beside": ["sg-2"] });
        changes.extend([
            json!({ "attach": membership }),
            json!({ "detach": membership }),
        ]);
    }
    for kind in [
        "address",
        "instance",
        "rules",
        "cache_tags",
        "balancer_tags",
    ] {
        changes.push(json!({ "tag": { "kind": kind, "key": "k", "id": "i", "name": "n", "from": null, "to": "t" } }));
    }
    for kind in ["balancer_attributes", "target_group_attributes"] {
        changes.push(json!({ "attribute": { "kind": kind, "arn": "a", "name": "n", "from": "1", "to": "2" } }));
    }

    let scope = json!({ "access": "", "region": "r" });
    let writes = changes
        .into_iter()
        .map(|change| json!({ "write": { "scope": scope, "change": change } }));
    let others = [
        json!({ "watch": { "scope": scope, "targets": [target], "seconds": 5 } }),
        json!({ "await_cache": { "scope": scope, "cache": { "kind": "cache_cluster", "id": "c" } } }),
        json!({ "edit": { "file": "f", "length": 1, "splices": [{ "start": 0, "old": "a", "new": "b" }], "diff": "" } }),
    ];
    let risks = json!([{ "destroy": "a" }, { "downtime": "b" }, { "wider": "c" }, { "unmanaged": "d" }, { "rest": "e" }]);
    let mut standings = [
        "pending",
        "started",
        "done",
        "already_so",
        "by_hand",
        "skipped",
        "undone",
    ]
    .iter()
    .cycle();
    let mut outcomes = ["unfinished", "waiting", "done", "undoing", "undone"]
        .iter()
        .cycle();
    for action in writes.chain(others) {
        let mut stored = completed();
        let mut put = |path, value| *stored.pointer_mut(path).unwrap() = value;
        put("/entries/0/step/action", action);
        put("/entries/0/step/risks", risks.clone());
        put("/entries/0/standing", json!(standings.next()));
        let except = json!([{ "kind": "interface", "id": "eni-1" }]);
        put(
            "/entries/0/step/vacancies",
            json!([{ "scope": scope, "group": "sg-1", "except": except }]),
        );
        put("/outcome", json!(outcomes.next()));
        assert_eq!(saved_again(&stored), stored);
    }
}
