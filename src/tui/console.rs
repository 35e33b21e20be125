//! Links to the AWS console.

use driftscope_core::resources::ConsolePage;
use driftscope_model::inventory::arn_field;
use driftscope_terraform::Resource;

fn encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes())
        .collect::<String>()
        .replace("%3A", ":")
        .replace("%2F", "/")
}

pub fn link(resource: &Resource) -> Option<String> {
    let state = resource.state();
    let host = match arn_field(state["arn"].text(), 1) {
        Some("aws-cn") => "console.amazonaws.cn",
        Some("aws-us-gov") => "console.amazonaws-us-gov.com",
        _ => "console.aws.amazon.com",
    };
    let in_url = |attribute: &str| {
        if state[attribute].is_secret() {
            return None;
        }
        state[attribute].some_text().map(encoded)
    };
    Some(match ConsolePage::of(resource) {
        ConsolePage::ByArn => format!("https://{host}/go/view?arn={}", in_url("arn")?),
        ConsolePage::At {
            console,
            fragment,
            attribute,
        } => {
            let region = encoded(&resource.scope.region);
            let id = in_url(attribute)?;
            format!("https://{host}/{console}/home?region={region}#{fragment}{id}")
        }
    })
}
