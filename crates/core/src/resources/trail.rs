//! How changes to a type show in CloudTrail.

use driftscope_model::{Api, Value};
use driftscope_terraform::Resource;

use super::{conventions, type_named};

/// Names of calls, the likeliest first.
type Calls = &'static [&'static str];

pub struct TrailCalls {
    pub deleted: Calls,
    /// The calls that can change an attribute. Those for tags follow from the service.
    pub changed: Calls,
    /// The attributes that have calls of their own.
    pub by_attribute: &'static [(&'static str, Calls)],
    /// Attributes that may hold the name under which its events are filed. Without one, that is its id.
    pub filed_under: &'static [&'static str],
    /// The id of another object on which an attribute is really set, given the state.
    pub part: for<'a> fn(&'a Value, &str) -> Option<&'a str>,
    /// The attributes by which a request names it, where that is not by id.
    pub named_by: &'static [&'static str],
    /// The same for a member of one of its collections.
    pub members_named_by: &'static [&'static str],
}

/// A name by which a request may refer to an object.
#[derive(Clone)]
pub struct Name {
    /// Where state has it.
    pub attribute: &'static str,
    pub value: Value,
    /// Whether CloudTrail may list events under it.
    pub is_listed: bool,
}

impl Name {
    pub(super) fn of(attribute: &'static str, value: &Value) -> Self {
        Self {
            attribute,
            value: value.clone(),
            is_listed: true,
        }
    }
}

impl TrailCalls {
    pub(super) const NONE: Self = Self {
        deleted: &[],
        changed: &[],
        by_attribute: &[],
        filed_under: &[],
        part: |_, _| None,
        named_by: &[],
        members_named_by: &[],
    };

    pub fn of(resource: &Resource) -> &'static Self {
        type_named(resource.type_name()).map_or(&Self::NONE, |known| &known.trail)
    }
}

fn api(resource: &Resource) -> Option<Api> {
    Some(type_named(resource.type_name())?.kind.api())
}

fn is_tag(path: &[String]) -> bool {
    path.iter().any(|step| conventions::holds_tags(step))
}

/// The calls that can change what is at the path, or with none delete the object.
pub fn calls(resource: &Resource, path: &[String]) -> Calls {
    let trail = TrailCalls::of(resource);
    let Some(attribute) = path.first() else {
        return trail.deleted;
    };
    if is_tag(path) {
        return match api(resource) {
            Some(Api::Ec2) => &["CreateTags", "DeleteTags"],
            Some(Api::ElastiCache) => &["AddTagsToResource", "RemoveTagsFromResource"],
            Some(Api::Elb) => &["AddTags", "RemoveTags"],
            _ => &[],
        };
    }
    let mut own = trail.by_attribute.iter();
    own.find(|(name, _)| name == attribute)
        .map_or(trail.changed, |(_, calls)| calls)
}

/// The names of which a call has one, if it changes what is at the path. The first is the likeliest to list it.
pub fn names(resource: &Resource, path: &[String]) -> Vec<Name> {
    let trail = TrailCalls::of(resource);
    let state = resource.state();
    let named = |attribute: &'static str| Name::of(attribute, &state[attribute]);
    let part = |attribute| Name::of("id", &(trail.part)(state, attribute).into());
    let mut names = match path.first().map(String::as_str) {
        // ElastiCache's calls for tags take the ARN, and all its others the name.
        Some("tags" | "tags_all") if api(resource) == Some(Api::ElastiCache) => vec![named("arn")],
        Some("tags" | "tags_all") => vec![named("id")],
        Some("volume_tags") => vec![part("root_block_device")],
        Some(attribute) if is_tag(path) => vec![part(attribute)],
        attribute => {
            let mut names: Vec<_> = trail.filed_under.iter().map(|it| named(it)).collect();
            // The id of a part that is named by its attributes is made up by the provider.
            if trail.named_by.is_empty() || names.is_empty() {
                names.push(named("id"));
            }
            names.extend(attribute.map(part));
            names.push(Name {
                is_listed: false,
                ..named("name")
            });
            names
        }
    };
    names.retain(|name| !name.value.is_blank());
    names
}
