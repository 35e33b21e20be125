//! The flags that stand for the core's own types.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use driftscope_core::fix::consent::Consent;
use driftscope_core::fix::rotate::Rotation;

/// Takes one of `all`, by its name.
pub fn one_of<T: Copy + Send + Sync + 'static>(
    all: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(all.iter().map(|one| name(*one))).try_map(move |text| {
        all.iter()
            .copied()
            .find(|one| name(*one) == text)
            .ok_or("it is none of the choices")
    })
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Risks")]
pub struct RiskFlags {
    /// Allow replacing, stopping or deleting this resource
    #[arg(long, value_name = "ADDRESS")]
    allow_destroy: Vec<String>,
    /// Allow losing the listed flows, or the last healthy target
    #[arg(long)]
    allow_downtime: bool,
    /// Allow ingress that is newly open to the world
    #[arg(long)]
    allow_wider: bool,
    /// Allow changing holders that no loaded state owns
    #[arg(long)]
    include_unmanaged: bool,
    /// Allow applying the plan's changes that no finding concerns
    #[arg(long)]
    apply_rest: bool,
}

impl From<RiskFlags> for Consent {
    fn from(flags: RiskFlags) -> Self {
        Self {
            allow_destroy: flags.allow_destroy,
            allow_downtime: flags.allow_downtime,
            allow_wider: flags.allow_wider,
            include_unmanaged: flags.include_unmanaged,
            apply_rest: flags.apply_rest,
        }
    }
}

#[derive(Clone, clap::Args)]
pub struct RotationFlags {
    /// The old group: its id, its Terraform address or its name
    #[arg(long, value_name = "SG")]
    from: String,
    /// The new group
    #[arg(long, value_name = "SG")]
    to: String,
    /// Move only this holder: a Terraform address or an id
    #[arg(long, value_name = "ADDRESS")]
    only: Vec<String>,
    /// First add the rules that keep every flow, to the new group and to peers
    #[arg(long)]
    cover: bool,
    /// Also point the HCL at the new group
    #[arg(long)]
    edit: bool,
}

impl From<RotationFlags> for Rotation {
    fn from(flags: RotationFlags) -> Self {
        Self {
            from: flags.from,
            to: flags.to,
            only: flags.only,
            cover: flags.cover,
            edit: flags.edit,
        }
    }
}
