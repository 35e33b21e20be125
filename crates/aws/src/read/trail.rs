//! CloudTrail's record of changes.

use aws_sdk_cloudtrail::types::{LookupAttribute, LookupAttributeKey};
use driftscope_model::kind::TrailKind;
use driftscope_model::trail::event;

use super::{Failure, Listed, Question, one};

/// At two calls a second, older events cost more time than they are worth.
const MOST_PAGES: usize = 3;

pub async fn read(kind: TrailKind, question: Question<'_>) -> Listed {
    let key = question.key();
    let by = match kind {
        TrailKind::Events => LookupAttributeKey::ResourceName,
        TrailKind::ActionEvents => LookupAttributeKey::EventName,
        TrailKind::WriteEvents => LookupAttributeKey::ReadOnly,
    };
    let attribute = LookupAttribute::builder()
        .attribute_key(by)
        .attribute_value(key)
        .build()
        .map_err(|error| Failure::local(error.to_string()))?;
    let request = question
        .connection
        .trail
        .lookup_events()
        .lookup_attributes(attribute)
        .max_results(50);
    let mut events = Vec::new();
    let mut token = None;
    for _ in 0..MOST_PAGES {
        let page = question
            .call(|| request.clone().set_next_token(token.clone()).send())
            .await?;
        let details = page
            .events()
            .iter()
            .filter_map(|event| serde_json::from_str(event.cloud_trail_event()?).ok());
        events.extend(details.filter_map(|detail| event(&detail)));
        token = page.next_token().map(str::to_owned);
        if token.is_none() {
            break;
        }
    }
    one(key, events)
}
