//! A snapshot of every screen, at both sizes.

use driftscope_core::snapshot::Snapshot;
use driftscope_engine::Session;

use super::*;

fn snapshots(name: &str, driver: &mut Driver) {
    for (width, height) in SIZES {
        let screen = driver.screen(width, height);
        // A demo is recorded again now and then, and the header has the time of that.
        let skipped = usize::from(driver.app.mode == Mode::Demo);
        let screen = Vec::from_iter(screen.lines().skip(skipped)).join("\n");
        insta::assert_snapshot!(format!("{name}-{width}x{height}"), screen);
    }
}

#[test]
fn of_the_night() {
    let screens = [
        ("situation", ""),
        ("panes", "\r"),
        ("rule", "jj\r"),
        ("tree", "1"),
        ("search", "/6379\r"),
        ("findings", "Fx"),
        ("timeline", "t"),
        ("plan", "P"),
        ("commands", ":re"),
        ("fixes", "f"),
        ("preview", "fG\r"),
        ("path", "jp"),
        ("paths", "p"),
        ("graph", "g"),
        ("who", "w"),
        ("source", "v"),
        ("whole", "\rX"),
        ("notices", "!"),
        ("help", "?"),
    ];
    for (name, keys) in screens {
        snapshots(name, Driver::fixture("night").press(keys));
    }
}

#[test]
fn of_modules_and_migrations() {
    snapshots("modules", Driver::fixture("version-1").press("1-j"));
    snapshots("walkthrough", Driver::demo("sg-swap").press("m\r"));
    snapshots(
        "chain",
        Driver::demo("target-group-cascade").press("/unknown-forces\rc"),
    );
}

#[test]
fn of_two_environments() {
    let bytes = std::fs::read("tests/fixtures/night.snapshot").unwrap();
    let mut snapshot = Snapshot::parse(&bytes).unwrap();
    snapshot.stacks.push(snapshot.stacks[0].clone());
    for (saved, name) in snapshot.stacks.iter_mut().zip(["prod", "dev"]) {
        name.clone_into(&mut saved.inputs.name);
    }
    // In dev, the address stands for the other target group.
    let objects = &mut snapshot.stacks[1].inputs.state.objects;
    let at = |name: &str| {
        objects
            .iter()
            .position(|it| it.address.to_string() == name)
            .unwrap()
    };
    let (api, web) = (at("aws_lb_target_group.api"), at("aws_lb_target_group.web"));
    objects[api].attributes = objects[web].attributes.clone();
    let mut driver = Driver::fixture("night");
    driver.app.read(Some(Session::recorded(
        Arc::new(snapshot).open(),
        driver.app.mode,
    )));
    driver.input(Event::FocusGained);
    snapshots("comparison", driver.press("V").shows("PRODUCTION"));
    driver.press(":env dev\r");
    assert_eq!(
        driver.app.pinned,
        Some((1, "aws_lb_target_group.api".to_owned()))
    );
    assert!(!driver.app.is_production());
}
