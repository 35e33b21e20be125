//! The explorer in a pseudo-terminal.

use std::io::Write;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};

use crate::stage::{BINARY, Stage};

struct Terminal {
    master: Box<dyn MasterPty + Send>,
    keys: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    parser: vt100::Parser,
    child: Box<dyn Child + Send + Sync>,
}

impl Terminal {
    fn open(stage: &Stage, arguments: &[&str], more: &[(&str, &str)]) -> Self {
        let pty = portable_pty::native_pty_system()
            .openpty(PtySize::default())
            .unwrap();
        let mut command = CommandBuilder::new(BINARY);
        command.env_clear();
        command.args(arguments);
        command.cwd(&stage.directory);
        for (name, value) in stage.environment() {
            command.env(name, value);
        }
        for (name, value) in more {
            command.env(name, value);
        }
        let (child, mut reader, (sender, output)) = (
            pty.slave.spawn_command(command).unwrap(),
            pty.master.try_clone_reader().unwrap(),
            channel(),
        );
        std::thread::spawn(move || {
            let mut chunk = [0; 4096];
            while reader
                .read(&mut chunk)
                .is_ok_and(|length| length > 0 && sender.send(chunk[..length].to_vec()).is_ok())
            {
            }
        });
        Self {
            keys: pty.master.take_writer().unwrap(),
            master: pty.master,
            output,
            parser: vt100::Parser::default(),
            child,
        }
    }

    /// The long wait is there only so that a hang ends.
    #[track_caller]
    fn until(&mut self, holds: impl Fn(&vt100::Screen) -> bool) {
        while !holds(self.parser.screen()) {
            match self.output.recv_timeout(Duration::from_secs(120)) {
                Ok(chunk) => self.parser.process(&chunk),
                Err(_) => panic!("waited in vain:\n{}", self.parser.screen().contents()),
            }
        }
    }

    #[track_caller]
    fn press(&mut self, keys: &str, expected: &[&str]) {
        self.keys.write_all(keys.as_bytes()).unwrap();
        self.until(|screen| expected.iter().all(|text| screen.contents().contains(text)));
    }

    fn assert_restored(&mut self) {
        self.until(|screen| !screen.alternate_screen() && !screen.hide_cursor());
        assert_eq!(
            self.parser.screen().mouse_protocol_mode(),
            vt100::MouseProtocolMode::None
        );
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
    }
}

#[test]
fn drift_shows_in_three_panes_and_quitting_restores_the_terminal() {
    let stage = Stage::of("console-changes");
    let mut terminal = Terminal::open(&stage, &["--no-who"], &[]);
    terminal.press("", &["Situation", "to apply"]);
    terminal.press(
        "/aws_lb.public\r",
        &[
            "CONFIG",
            "STATE",
            "REALITY",
            "idle_timeout",
            "│ 300",
            "│ 120",
            "│ 600",
            "[conflict]",
        ],
    );
    terminal.press("q", &[]);
    terminal.assert_restored();
}

#[test]
fn config_and_state_are_browsable_without_aws() {
    let stage = Stage::of("console-changes");
    let mut terminal = Terminal::open(&stage, &[], &[("AWS_ENDPOINT_URL", "http://127.0.0.1:1")]);
    terminal.press("", &["cannot reach AWS"]);
    terminal.press("/aws_ebs_volume.logs\r2+", &["gp3", "(not checked)"]);
}

#[test]
fn the_demo_opens_on_the_night_and_a_signal_restores_the_terminal() {
    let stage = Stage::empty();
    let mut terminal = Terminal::open(&stage, &["demo"], &[("NO_COLOR", "1")]);
    terminal.press("", &["DEMO", "night", "1 down"]);
    terminal.press(":demo sg-swap\r", &["Not safe to apply"]);
    terminal.press("F", &["hidden-change"]);
    let screen = terminal.parser.screen();
    assert!((0..24).all(|row| {
        (0..80).all(|column| screen.cell(row, column).unwrap().fgcolor() == vt100::Color::Default)
    }));
    terminal
        .master
        .resize(PtySize {
            rows: 8,
            cols: 30,
            ..PtySize::default()
        })
        .unwrap();
    terminal.press("", &["Too small"]);
    let process =
        rustix::process::Pid::from_raw(terminal.child.process_id().unwrap() as i32).unwrap();
    rustix::process::kill_process(process, rustix::process::Signal::TERM).unwrap();
    terminal.assert_restored();
}

#[test]
fn keys_can_be_rebound_and_a_clash_is_refused() {
    let stage = Stage::empty();
    let config = stage.directory.display().to_string();
    stage.write(
        "driftscope/config.toml",
        "theme = \"light\"\n[keys]\nhelp = [\"f1\", \"H\"]\n",
    );
    let mut terminal = Terminal::open(&stage, &["demo", "clean"], &[("XDG_CONFIG_HOME", &config)]);
    terminal.press("", &["f1 help"]);
    terminal.press("H", &["what is down"]);
    stage.write("driftscope/config.toml", "[keys]\nhelp = [\"f\"]\n");
    Terminal::open(&stage, &["demo"], &[("XDG_CONFIG_HOME", &config)])
        .press("", &["config.toml", "both fix and help"]);
}

#[test]
fn what_is_made_from_a_secret_reaches_neither_screen_nor_log() {
    let stage = Stage::of("console-changes");
    let tags = r#"Name = "shop", Key = upper(var.key) }"#;
    let network = stage
        .read("network.tf")
        .replacen(r#"Name = "shop" }"#, tags, 1);
    stage.write("network.tf", network);
    stage.write("key.tf", r#"variable "key" { sensitive = true }"#);
    stage.write("key.auto.tfvars", r#"key = "qzjx""#);

    let mut terminal = Terminal::open(&stage, &["--no-who", "--log", "debug.log"], &[]);
    terminal.press("", &["Situation"]);
    terminal.press("/aws_vpc.main\r", &["tags.Key", "(sensitive"]);
    let screen = terminal.parser.screen().contents();
    terminal.press("q", &[]);
    terminal.assert_restored();
    let log = stage.read("debug.log");
    assert!(!log.is_empty());
    assert!(!(screen + &log).to_lowercase().contains("qzjx"));
}
