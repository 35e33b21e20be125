//! Themes are data: roles name palette entries, and a theme may inherit another.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use driftscope_core::health::Condition;
use include_dir::{Dir, include_dir};
use ratatui::style::{Color, Modifier, Style};
use serde::Deserialize;

static BUNDLED: Dir = include_dir!("$CARGO_MANIFEST_DIR/themes");

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct ThemeFile {
    inherits: Option<String>,
    palette: BTreeMap<String, String>,
    roles: BTreeMap<String, RoleStyle>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct RoleStyle {
    fg: Option<String>,
    bg: Option<String>,
    modifiers: Vec<String>,
}

pub struct Theme(BTreeMap<String, Style>);

pub fn role_of(condition: Condition) -> &'static str {
    match condition {
        Condition::Down => "error",
        Condition::Degraded => "warning",
        Condition::Healthy => "ok",
    }
}

pub fn bundled() -> Vec<&'static str> {
    BUNDLED
        .files()
        .filter_map(|file| file.path().file_stem()?.to_str())
        .collect()
}

/// A path, else the user's theme of that name, else a bundled one. A theme that inherits its own name gets the bundled one.
fn read(name: &str, own: Option<&Path>, ancestry: &[&str]) -> Result<ThemeFile> {
    let seen = ancestry.iter().filter(|earlier| **earlier == name).count();
    ensure!(
        seen < 2,
        "themes inherit in a circle: {}",
        ancestry.join(", ")
    );
    let path = if name.ends_with(".toml") {
        Some(name.into())
    } else {
        own.map(|folder| folder.join(format!("{name}.toml")))
            .filter(|file| file.exists() && seen == 0)
    };
    let text = match &path {
        Some(path) => driftscope_engine::disk::read_text(path, 1 << 20)?,
        None => {
            ensure!(
                seen == 0 || BUNDLED.contains(format!("{name}.toml")),
                "themes inherit in a circle: {}",
                ancestry.join(", ")
            );
            let file = BUNDLED.get_file(format!("{name}.toml")).with_context(|| {
                format!(
                    "there is no theme {name}; choose from {}",
                    bundled().join(", ")
                )
            })?;
            String::from_utf8_lossy(file.contents()).into_owned()
        }
    };
    let theme: ThemeFile = toml::from_str(&text).with_context(|| {
        format!(
            "cannot read {}",
            path.map_or(name.to_owned(), |path| path.display().to_string())
        )
    })?;
    let mut base = theme
        .inherits
        .as_ref()
        .map(|parent| read(parent, own, &[ancestry, &[name]].concat()))
        .transpose()?
        .unwrap_or_default();
    base.palette.extend(theme.palette);
    base.roles.extend(theme.roles);
    Ok(base)
}

impl Theme {
    pub fn load(name: &str, own: Option<&Path>) -> Result<Self> {
        let ThemeFile { palette, roles, .. } = read(name, own, &[])?;
        let colour = |name: &String| {
            palette
                .get(name)
                .unwrap_or(name)
                .parse::<Color>()
                .map_err(|_| anyhow!("{name} is not a colour or in the palette"))
        };
        let style = |role: &RoleStyle| -> Result<Style> {
            let plain = Style {
                fg: role.fg.as_ref().map(colour).transpose()?,
                bg: role.bg.as_ref().map(colour).transpose()?,
                ..Style::new()
            };
            role.modifiers.iter().try_fold(plain, |style, name| {
                Ok(style.add_modifier(
                    Modifier::from_name(&name.to_uppercase())
                        .with_context(|| format!("{name} is not a modifier"))?,
                ))
            })
        };
        let styles = roles
            .iter()
            .map(|(name, role)| Ok((name.clone(), style(role)?)))
            .collect::<Result<_>>();
        styles
            .map(Self)
            .with_context(|| format!("cannot use the theme {name}"))
    }

    /// A dotted role that the theme lacks falls back to its parent.
    pub fn style(&self, role: &str) -> Style {
        let mut lineage = std::iter::successors(Some(role), |role| {
            role.rsplit_once('.').map(|(parent, _)| parent)
        });
        lineage
            .find_map(|role| self.0.get(role))
            .copied()
            .unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_bundled_theme_loads_and_marks_the_selection() {
        assert_eq!(bundled().len(), 5);
        for name in bundled() {
            assert_ne!(
                Theme::load(name, None).unwrap().style("selected"),
                Style::default(),
                "{name}"
            );
        }
        assert!(
            Theme::load("no-colour", None)
                .unwrap()
                .0
                .values()
                .all(|style| style.fg.is_none() && style.bg.is_none())
        );
    }

    #[test]
    fn a_users_theme_inherits_and_a_circle_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let write =
            |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
        write(
            "dark.toml",
            "inherits = 'dark'\npalette.warning = '#010203'",
        );
        write("a.toml", "inherits = 'b'");
        write("b.toml", "inherits = 'a'");
        assert_eq!(
            Theme::load("dark", Some(folder.path()))
                .unwrap()
                .style("drift.changed")
                .fg,
            Some(Color::Rgb(1, 2, 3))
        );
        assert!(
            Theme::load("a", Some(folder.path()))
                .err()
                .unwrap()
                .to_string()
                .contains("circle")
        );
    }
}
