//! What the keys do.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};

use driftscope_model::Kind;

use super::super::views::View;
use super::*;

#[test]
fn the_editor_opens_the_line_that_gives_the_value() {
    let mut driver = Driver::demo("stale-cache-nodes");
    driver.press("/module.pages.aws_elasticache_cluster\r");
    let place = |driver: &Driver| driver.app.place_to_edit().unwrap().to_string();
    assert_eq!(place(&driver), "terraform.tfvars:1");
    driver.app.all_rows = true;
    let mut rows = driver.app.shown_rows().into_iter();
    let position = rows.position(|row| row.path == ["cluster_id"]).unwrap();
    driver.press("l").press(&"j".repeat(position));
    assert_eq!(place(&driver), "main.tf:11");
}

#[test]
fn the_walkthrough_is_a_rehearsal_in_the_demo() {
    let mut driver = Driver::demo("sg-swap");
    driver.press("m\ra").shows("Rehearsed to the end");
}

#[test]
fn a_rotation_and_a_refresh_work_by_keys_in_the_demo() {
    let mut driver = Driver::demo("rotation");
    driver
        .press("/aws_security_group.old\rfjjjj")
        .shows("›   to new")
        .press("\r")
        .shows("Attach")
        .press("E\r")
        .shows("Type rotation");
    driver
        .press("y\r")
        .shows("nothing was changed")
        .press("\rrotation\r")
        .shows("Rehearsed to the end");
    driver
        .press("\x1b\x1b/aws_instance.web\r")
        .shows("stale-state")
        .shows("new (sg-");

    let mut driver = Driver::demo("stale-cache-nodes");
    driver
        .press("/output.session_nodes\rf\r")
        .shows("terraform plan")
        .press("\ry\r")
        .shows("the finding is gone");
}

#[test]
fn a_broken_path_leads_to_its_blocker_and_the_fix() {
    let mut driver = Driver::demo("paths");
    driver
        .press("/aws_instance.web[0]\rp")
        .shows("Broken, now or by the next apply");
    driver
        .press("\r")
        .shows("What blocks it")
        .shows("AFTER THE APPLY");
    driver.press("f").shows("Fixes");
}

#[test]
fn a_pasted_id_arn_or_address_lands_on_its_resource() {
    let mut driver = Driver::fixture("version-1");
    let stacks = driver
        .app
        .scene
        .as_ref()
        .unwrap()
        .session
        .estate
        .stacks
        .clone();
    let cases = [
        ("aws_security_group.edge", "id"),
        ("aws_lb.public", "arn"),
        ("aws_lb.public", "dns_name"),
        ("aws_instance.bastion", "private_ip"),
    ];
    for (address, attribute) in cases {
        driver.press("\x1b").input(Event::Paste(format!(
            " {}\n",
            stacks[0].resource(address).unwrap().state()[attribute]
        )));
        assert_eq!(driver.press("\r").app.entry().unwrap().address, address);
    }
}

#[test]
fn the_mouse_selects_and_the_toggles_narrow_the_tree() {
    let mut driver = Driver::fixture("version-1");
    driver.press("1").screen(160, 45);
    let click = MouseEvent {
        kind: MouseEventKind::Down(MouseButton::Left),
        column: 5,
        row: driver.app.areas[0].y + 4,
        modifiers: KeyModifiers::NONE,
    };
    driver.input(Event::Mouse(click));
    assert_eq!(driver.app.cursors[0].at, 3);
    let all = driver.app.visible.len();
    assert!(driver.press("d").app.visible.len() < all / 2);
    assert!(
        !driver.app.update(Message::Input(Event::Mouse(MouseEvent {
            kind: MouseEventKind::Moved,
            ..click
        }))),
        "no redraw"
    );
}

#[test]
fn wide_characters_keep_the_columns_in_line() {
    let mut driver = Driver::demo("clean");
    let mut session = driver.app.scene.as_ref().unwrap().session.clone();
    session.estate.inventory.rewrite(|_, object| {
        object.map_leaves(&|key, _| (key == "Name").then(|| "日本語🦀\x1b[31m".repeat(9).into()))
    });
    driver.app.read(Some(session));
    let screen = driver.press("/aws_vpc.main\r").screen(81, 24);
    assert!(screen.contains('日') && !screen.contains('\x1b'));
    assert!(
        screen
            .lines()
            .filter(|line| line.contains('日'))
            .all(|line| line.chars().count() == 81),
        "{screen}"
    );
}

#[test]
fn each_answer_of_the_night_is_within_three_keys() {
    let answers: [(&str, &[&str]); 8] = [
        (
            "",
            &[
                "1 down",
                "aws_lb_target_group.api is down",
                "[404]",
                "went from /health to /ready in AWS by release",
            ],
        ),
        (
            "",
            &["aws_db_instance.orders (tcp 5432) at aws_network_acl.data by netops"],
        ),
        (
            "",
            &[
                "sessions (tcp 6379) at aws_vpc_security_group_ingress_rule.cache_from_web by cleanup-job",
            ],
        ),
        (
            "",
            &[
                "keeps ingress tcp 6379 from 10.0.10.0/24",
                "undoes ingress 90: deny tcp 5432",
            ],
        ),
        (
            "t",
            &[
                "oncall aws_security_group.cache AuthorizeSecurityGroupIngress tcp 6379 from 10.0.10.0/24",
            ],
        ),
        ("j\r", &["CONFIG", "90: deny"]),
        ("jjf", &["Restore it with a targeted apply"]),
        (
            "fG\r",
            &[
                "1. Restore",
                "2. Set the health check",
                "3. Delete the ingress entry 90",
                "4. Revoke",
            ],
        ),
    ];
    for size in SIZES {
        for (keys, texts) in answers {
            let screen = Driver::demo(crate::demo::USUAL).press(keys).words(size);
            assert!(
                texts.iter().all(|it| screen.contains(it)),
                "{keys:?}: {screen}"
            );
        }
    }
}

#[test]
fn the_night_can_be_rehearsed_to_its_end() {
    let mut driver = Driver::demo("night");
    driver.press("fG\r\rnight\r").shows("the findings are gone");
    driver
        .press("\x1b")
        .shows("Nothing is seen to be down")
        .shows("The next apply changes nothing");
}

#[test]
fn with_nothing_wrong_it_opens_on_the_resources() {
    assert_eq!(Driver::demo("clean").app.views.current, View::Resources);
}

#[test]
fn escape_goes_back_the_way_one_came() {
    let mut driver = Driver::fixture("night");
    let views = ["j\r", "\x1b", "t", "F", "\x1b", "\x1b", "]", "[", "["];
    let views = views.map(|keys| driver.press(keys).app.views.current);
    use View::*;
    let expected = [
        Resources, Situation, Timeline, Findings, Timeline, Situation, Resources, Situation, Plan,
    ];
    assert_eq!(views, expected);
    assert_eq!(driver.press("S").address(), "aws_network_acl.data");
}

#[test]
fn a_fleets_instance_a_port_and_a_person_can_be_found() {
    let mut driver = Driver::fixture("night");
    let inventory = driver
        .app
        .scene
        .as_ref()
        .unwrap()
        .session
        .estate
        .inventory
        .clone();
    let table = |kind| inventory.tables().find(|it| it.1 == kind).unwrap().2;
    let fleet = table(Kind::Fleet).items.values().next().unwrap();
    let instance = &table(Kind::Instance).items[fleet["instances"].items()[1]["id"].text()];
    for name in ["id", "private_ip", "primary_network_interface_id"] {
        driver.press(&format!("/\x15{}\r", instance[name].some_text().unwrap()));
        assert_eq!(driver.address(), "aws_autoscaling_group.workers");
    }
    let mut found = |text: &str| {
        let app = &driver.press(&format!("/\x15{text}\r")).app;
        let nodes = &app.scene.as_ref().unwrap().tree.nodes;
        Vec::from_iter(app.visible.iter().map(|it| nodes[*it].label.clone())).join(" ")
    };
    assert_eq!(
        found("6379"),
        "aws_vpc_security_group_ingress_rule.cache_from_web aws_security_group.cache aws_elasticache_cluster.sessions"
    );
    assert_eq!(found("oncall"), "aws_lb.shop aws_security_group.cache");
}

#[test]
fn the_filter_works_in_every_list_and_popup() {
    let cases = [
        ("t/netops\r", "CreateNetworkAclEntry", "ModifyTargetGroup"),
        ("t/aws_db_instance\r", "Terraform run", "ModifyTargetGroup"),
        ("F/stray\r", "not in this state", "[deleted-in-aws]"),
        ("P/creates\r", "cache_from_web", "updates"),
        ("?/suspend\r", "ctrl-z", "move down"),
        ("f/adopt\r", "›   Adopt", "Put 4 changes"),
        ("fG\r/revoke\r", "Step 4 of 4", "Step 1 of 4"),
    ];
    for (keys, kept, gone) in cases {
        let screen = Driver::fixture("night").press(keys).screen(80, 24);
        assert!(
            screen.contains(kept) && !screen.contains(gone),
            "{keys:?}:\n{screen}"
        );
    }
}

#[test]
fn the_command_line_finds_actions_and_resources_by_a_few_letters() {
    let mut driver = Driver::fixture("night");
    driver.press(":plan\r").shows("The next apply, worked out");
    assert_eq!(
        driver.press(":dbinsord\r").address(),
        "aws_db_instance.orders"
    );
    driver
        .press(":reach\r")
        .shows("Paths of aws_db_instance.orders");
    driver
        .press(":reach aws_instance.api aws_db_instance.orders 5432\r")
        .shows("What blocks it");
    driver
        .press(":reach a b\r")
        .shows("write reach FROM TO PORT");
    driver.press(":tim\t 30m\r").shows("Looked back to");
    assert!(driver.app.views.board().shown.is_empty());
    driver
        .press(":env prod\r")
        .shows("no driftscope.toml names any environment");
    driver.app.environments.insert("prod".to_owned(), true);
    driver
        .press(":env prod\r")
        .shows("--snapshot was given for this stack");
    Driver::demo("night")
        .press(":demo sg-swap\r")
        .shows("Not safe to apply");
}

#[test]
fn findings_are_ordered_marked_and_previewed_together_but_not_run_when_read_only() {
    let mut driver = Driver::fixture("night");
    assert_eq!(driver.press("F").address(), "aws_network_acl.data");
    assert_eq!(driver.press("O").address(), "aws_lb_target_group.api");
    driver
        .press("x x")
        .shows("3 marked")
        .press("f")
        .shows("Fix 3 findings as one run");
    // Two of the findings tell of one change.
    assert_eq!(
        driver.app.walk.as_ref().unwrap().proposal.fix.steps.len(),
        2
    );
    driver.press("\r").shows("Running is off");
}

#[test]
fn everything_folds_and_a_page_is_the_height_of_the_list() {
    let mut driver = Driver::fixture("version-1");
    let all = driver.press("1").app.visible.len();
    assert!(driver.press("-").app.visible.len() < all);
    assert_eq!(driver.press("=").app.visible.len(), all);
    driver.screen(80, 24);
    let (start, height) = (
        driver.app.cursors[0].at,
        usize::from(driver.app.areas[0].height - 2),
    );
    assert!(height >= 19);
    assert_eq!(
        driver.press("\x06").app.cursors[0].at,
        start + height / 2 * 2
    );
    assert_eq!(driver.press("\x02").app.cursors[0].at, start);
}

#[test]
fn the_incident_is_copied_and_saved_but_over_no_file() {
    let mut driver = Driver::fixture("night");
    insta::assert_snapshot!("handover", driver.press("H").clipboard);
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("night.md");
    let save = format!(":save {}\r", file.display());
    driver
        .press(&save)
        .shows("Saved")
        .press(&save)
        .shows("File exists");
    assert_eq!(std::fs::read_to_string(&file).unwrap(), driver.clipboard);
    driver
        .press(&save.replace(".md", ".tf"))
        .shows("ends in .md");
}
