//! CloudTrail's record of changes.

use aws_sdk_cloudtrail::operation::lookup_events::LookupEventsOutput;
use aws_sdk_cloudtrail::types::{LookupAttribute, LookupAttributeKey};
use driftscope_model::kind::TrailKind;
use driftscope_model::{Value, object, trail};

use super::{Failure, Listed, Question, one};

/// At two calls a second, older events cost more time than they are worth.
const MOST_PAGES: usize = 3;

pub async fn read(kind: TrailKind, question: Question<'_>) -> Listed {
    match kind {
        TrailKind::Events => events(question, LookupAttributeKey::ResourceName).await,
        TrailKind::ActionEvents => events(question, LookupAttributeKey::EventName).await,
        TrailKind::WriteEvents => events(question, LookupAttributeKey::ReadOnly).await,
        TrailKind::WritePage => writes(question).await,
    }
}

/// Its records, and the token of the next.
async fn page(
    question: Question<'_>,
    by: LookupAttributeKey,
    wanted: &str,
    token: Option<String>,
) -> Result<(Vec<Value>, Option<String>), Failure> {
    let attribute = LookupAttribute::builder()
        .attribute_key(by)
        .attribute_value(wanted)
        .build()
        .map_err(|error| Failure::local(error.to_string()))?;
    let request = (question.connection.trail)
        .lookup_events()
        .lookup_attributes(attribute)
        .max_results(50)
        .set_next_token(token);
    let page: LookupEventsOutput = question.call(|| request.clone().send()).await?;
    let records = page.events().iter();
    let records = records.filter_map(|event| serde_json::from_str(event.cloud_trail_event()?).ok());
    Ok((records.collect(), page.next_token().map(str::to_owned)))
}

async fn events(question: Question<'_>, by: LookupAttributeKey) -> Listed {
    let mut events = Vec::new();
    let mut token = None;
    for _ in 0..MOST_PAGES {
        let (records, next) = page(question, by.clone(), question.key(), token).await?;
        events.extend(records.iter().filter_map(trail::event));
        token = next;
        if token.is_none() {
            break;
        }
    }
    one(question.key(), events)
}

async fn writes(question: Question<'_>) -> Listed {
    let key = question.key();
    let token = (key != trail::FIRST_PAGE).then(|| key.to_owned());
    let (records, next) = page(question, LookupAttributeKey::ReadOnly, "false", token).await?;
    let page = object! {
        "events" => records.iter().filter_map(trail::event_with_values).collect::<Value>(),
        "oldest" => records.last().map(|record| record["eventTime"].text()),
        "next" => next.as_deref(),
    };
    one(key, page)
}
