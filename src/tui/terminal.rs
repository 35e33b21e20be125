//! Takes the terminal, and gives it back whatever happens.

use std::io::{Stdout, stdout};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use crossterm::event::{
    self, DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture,
};
use crossterm::terminal::{
    EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode,
};
use crossterm::{cursor, execute};
use ratatui::backend::CrosstermBackend;

use super::settings::Mouse;
use super::tasks::{Message, Outbox};

pub struct Screen {
    pub terminal: ratatui::Terminal<CrosstermBackend<Stdout>>,
    mouse: Mouse,
    /// Held while input is read, and by whoever borrows the terminal.
    keyboard: Arc<Mutex<()>>,
    lent: Arc<AtomicBool>,
}

fn claim(mouse: Mouse) -> Result<()> {
    enable_raw_mode().context("cannot use the terminal; `driftscope audit` needs none")?;
    execute!(stdout(), EnterAlternateScreen, EnableBracketedPaste)?;
    if mouse == Mouse::Captured {
        execute!(stdout(), EnableMouseCapture)?;
    }
    Ok(())
}

fn restore() {
    // The terminal may be gone, and then there is nothing to restore.
    let _ = execute!(
        stdout(),
        DisableMouseCapture,
        DisableBracketedPaste,
        LeaveAlternateScreen,
        cursor::Show
    );
    let _ = disable_raw_mode();
}

impl Screen {
    pub fn open(mouse: Mouse, outbox: Outbox) -> Result<Self> {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
            std::process::exit(1);
        }));
        let (keyboard, lent) = <(Arc<Mutex<()>>, Arc<AtomicBool>)>::default();
        claim(mouse)?;
        let screen = Self {
            terminal: ratatui::Terminal::new(CrosstermBackend::new(stdout()))?,
            mouse,
            keyboard: keyboard.clone(),
            lent: lent.clone(),
        };
        let next = move || {
            while lent.load(Ordering::SeqCst) {
                std::thread::sleep(Duration::from_millis(20));
            }
            let _held = keyboard.lock().unwrap_or_else(PoisonError::into_inner);
            event::poll(Duration::from_millis(100))?
                .then(event::read)
                .transpose()
        };
        std::thread::spawn(move || {
            while let Ok(event) = next() {
                if let Some(event) = event {
                    outbox.send(Message::Input(event));
                }
            }
            outbox.send(Message::Terminated);
        });
        Ok(screen)
    }

    fn lend<T>(&mut self, borrower: impl FnOnce() -> T) -> Result<T> {
        self.lent.store(true, Ordering::SeqCst);
        let _held = self.keyboard.lock().unwrap_or_else(PoisonError::into_inner);
        restore();
        let result = borrower();
        claim(self.mouse)?;
        // Resizing repaints it all. Clearing would ask the terminal where its cursor is, and wait for the answer.
        self.terminal.resize(self.terminal.size()?.into())?;
        self.lent.store(false, Ordering::SeqCst);
        Ok(result)
    }

    pub fn suspend(&mut self) -> Result<()> {
        Ok(self.lend(|| signal_hook::low_level::raise(signal_hook::consts::SIGTSTP))??)
    }

    pub fn edit(&mut self, file: &Path, line: usize) -> Result<()> {
        let editor = ["VISUAL", "EDITOR"]
            .into_iter()
            .filter_map(|name| std::env::var(name).ok())
            .find(|editor| !editor.is_empty());
        let words = shell_words::split(editor.as_deref().unwrap_or("vi"))?;
        let (program, arguments) = words.split_first().context("$EDITOR is empty")?;
        let mut command = std::process::Command::new(program);
        let file = std::path::absolute(file)?;
        command
            .args(arguments)
            .stdin(std::fs::File::open("/dev/tty")?);
        match program.rsplit('/').next() {
            Some("code" | "codium" | "cursor") => {
                command.args(["--goto", &format!("{}:{line}", file.display())])
            }
            Some("hx" | "subl" | "zed") => command.arg(format!("{}:{line}", file.display())),
            _ => command.arg(format!("+{line}")).arg(file),
        };
        self.lend(|| command.status())?
            .map(drop)
            .with_context(|| format!("cannot run {program}; set $EDITOR"))
    }

    pub fn copy(&mut self, text: &str) -> Result<()> {
        Ok(execute!(
            stdout(),
            crossterm::clipboard::CopyToClipboard::to_clipboard_from(text)
        )?)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}
