//! What the provider does alike for every type, with a file here or without.

/// Arguments that steer Terraform, or that it never stores.
pub fn is_never_compared(name: &str) -> bool {
    name == "timeouts" || name.ends_with("_wo")
}

pub fn holds_tags(name: &str) -> bool {
    name.ends_with("tags")
}

/// Free text, where an empty value means just that.
pub fn is_free_text(name: &str) -> bool {
    name == "description" || name.starts_with("user_data")
}

/// Numbers for which 0 leaves the choice to AWS.
pub fn takes_zero_for_unset(name: &str) -> bool {
    matches!(name, "iops" | "throughput")
}

/// Types that some versions of the provider find whether or not AWS has them.
pub fn is_taken_on_trust(type_name: &str) -> bool {
    type_name == "aws_lb_target_group_attachment"
}

/// Types with a reader of which driftscope writes only the members itself, so that an apply is offered too.
pub fn has_few_writes(type_name: &str) -> bool {
    type_name == "aws_network_acl"
}
