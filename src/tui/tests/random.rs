//! Random keys, clicks and resizes. `PROPTEST_CASES=400` makes 100,000 of them.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use driftscope_testkit::seeded;
use proptest::prelude::*;

use super::*;

#[derive(Clone, Debug)]
enum Input {
    Keys(String),
    Mouse(MouseEventKind, u16, u16),
    Resize(u16, u16),
}

fn input() -> impl Strategy<Value = Input> {
    let mouse = [
        MouseEventKind::Down(MouseButton::Left),
        MouseEventKind::ScrollDown,
        MouseEventKind::ScrollUp,
    ];
    prop_oneof![
        12 => "[ -~日\t\x02\x04\x06\x15]".prop_map(Input::Keys),
        4 => "[\r\x1b]".prop_map(Input::Keys),
        3 => "[jfSFtx]".prop_map(Input::Keys),
        2 => (prop::sample::select(mouse.to_vec()), 0..170u16, 0..50u16)
            .prop_map(|(kind, column, row)| Input::Mouse(kind, column, row)),
        1 => (1..170u16, 1..50u16).prop_map(|(width, height)| Input::Resize(width, height)),
        1 => Just(Input::Resize(40, 12)),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 50, ..seeded(12) })]
    #[test]
    fn no_panic_no_write_and_no_secret(
        name in prop::sample::select(vec!["night", "console-changes", "sg-same-name", "rotation", "whole-stack"]),
        inputs in prop::collection::vec(input(), 250),
    ) {
        let mut driver = Driver::demo(name);
        let mut size = (80, 24);
        for input in inputs {
            match input {
                Input::Keys(keys) => drop(driver.press(&keys)),
                Input::Mouse(kind, column, row) => {
                    let modifiers = KeyModifiers::NONE;
                    driver.input(Event::Mouse(MouseEvent { kind, column, row, modifiers }));
                }
                Input::Resize(width, height) => size = (width, height),
            }
            let screen = driver.screen(size.0, size.1);
            prop_assert_eq!(screen.split('\n').count(), usize::from(size.1));
            prop_assert!(!(screen + &driver.clipboard).contains("canary-secret"));
        }
    }
}
