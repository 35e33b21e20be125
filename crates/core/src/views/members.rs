//! What the fixes that write code read of the objects that they adopt.

use driftscope_model::Value;

view! {
    ListenerAction {
        target_group_arn: Option<&'a str>,
        authenticate_oidc: &'a Value,
    }
}
