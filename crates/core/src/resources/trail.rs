//! How changes to a type show in CloudTrail.

use driftscope_model::{Api, Value};
use driftscope_terraform::Resource;

use super::type_named;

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

/// Of a type with no file, only the calls for tags are known. It may well be a part of another object.
const UNKNOWN: TrailCalls = TrailCalls {
    filed_under: &[
        "security_group_id",
        "route_table_id",
        "target_group_arn",
        "volume_id",
        "network_interface_id",
    ],
    ..TrailCalls::NONE
};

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
        type_named(resource.type_name()).map_or(&UNKNOWN, |known| &known.trail)
    }
}

/// The service whose calls to look for. A wrong one, for a type with no file, only finds no event.
fn tagged_by(resource: &Resource) -> Api {
    let name = resource.type_name();
    match type_named(name) {
        Some(known) => known.kind.api(),
        None if name.starts_with("aws_elasticache") => Api::ElastiCache,
        None if name.starts_with("aws_lb") => Api::Elb,
        None => Api::Ec2,
    }
}

/// The calls that can change the attribute.
pub fn calls_changing(resource: &Resource, attribute: &str) -> Calls {
    if attribute == "tags" {
        return match tagged_by(resource) {
            Api::Ec2 => &["CreateTags", "DeleteTags"],
            Api::ElastiCache => &["AddTagsToResource", "RemoveTagsFromResource"],
            Api::Elb => &["AddTags", "RemoveTags"],
            Api::CloudTrail | Api::Sts => &[],
        };
    }
    let trail = TrailCalls::of(resource);
    let own = trail
        .by_attribute
        .iter()
        .find(|(name, _)| *name == attribute);
    own.map_or(trail.changed, |(_, calls)| calls)
}

/// What CloudTrail may file a change under: one to the attribute, or with none one to the whole object.
pub fn names<'a>(resource: &'a Resource, attribute: Option<&str>) -> Vec<&'a str> {
    let trail = TrailCalls::of(resource);
    let state = resource.state();
    let parent = trail
        .filed_under
        .iter()
        .find_map(|name| state[*name].some_text());
    let part = match attribute {
        // ElastiCache's calls for tags take the ARN, and all its others the name.
        Some("tags") if tagged_by(resource) == Api::ElastiCache => state["arn"].some_text(),
        Some(attribute) => (trail.part)(state, attribute),
        None => None,
    };
    let mut names = vec![parent.unwrap_or(resource.id())];
    names.extend(part);
    names
}
