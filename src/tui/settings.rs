//! The user's `config.toml`: theme, mouse and keys.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use driftscope_engine::disk;
use serde::Deserialize;

use super::actions::Keys;
use super::theme::Theme;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct SettingsFile {
    theme: Option<String>,
    mouse: Option<bool>,
    keys: BTreeMap<String, Vec<String>>,
}

pub struct Settings {
    pub theme: Theme,
    pub keys: Keys,
    pub mouse: Mouse,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mouse {
    Captured,
    LeftToTerminal,
}

impl Settings {
    /// `--theme` comes first, then `NO_COLOR`, then the file.
    pub fn load(theme: Option<&str>) -> Result<Self> {
        let folder = driftscope_engine::storage::config_directory().unwrap_or_default();
        let path = folder.join("config.toml");
        let read = || -> Result<(SettingsFile, Keys)> {
            let file: SettingsFile = if path.exists() {
                toml::from_str(&disk::read_text(&path, 1 << 20)?)?
            } else {
                SettingsFile::default()
            };
            Keys::new(&file.keys).map(|keys| (file, keys))
        };
        let (file, keys) = read().with_context(|| format!("cannot use {}", path.display()))?;
        let no_colour = std::env::var_os("NO_COLOR")
            .is_some_and(|value| !value.is_empty())
            .then_some("no-colour");
        // The theme decides. Left to itself, crossterm answers NO_COLOR with resets that clear bold and reverse too.
        crossterm::style::force_color_output(true);
        let theme = Theme::load(
            theme
                .or(no_colour)
                .or(file.theme.as_deref())
                .unwrap_or("default"),
            Some(&folder.join("themes")),
        )?;
        Ok(Self {
            theme,
            keys,
            mouse: if file.mouse == Some(false) {
                Mouse::LeftToTerminal
            } else {
                Mouse::Captured
            },
        })
    }
}
