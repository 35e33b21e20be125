use serde_json::json;

use super::*;
use crate::kit::Scenario;

#[test]
fn every_format_names_what_could_not_be_evaluated() {
    let known = Scenario::new(r#"resource "aws_subnet" "a" { cidr_block = "10.0.0.0/24" }"#)
        .applied("aws_subnet.a", json!({ "id": "subnet-1" }));
    let unknown = known.clone().edit(r#""10.0.0.0/24""#, "newfunction()");
    let rendered = |scenario: &Scenario, format| {
        let report = Report {
            estate: &scenario.estate(),
            analysis: &scenario.analysis(),
            show_ignored: false,
            now: jiff::Timestamp::UNIX_EPOCH,
            here: std::path::Path::new(""),
        };
        report.render(format, Colour::Off)
    };
    for format in Format::ALL {
        let text = rendered(&unknown, format);
        assert!(text.contains("Config not checked: 1 value "), "{text}");
        assert!(text.contains("for want of newfunction()"), "{text}");
        assert!(!rendered(&known, format).contains("Config not checked"));
    }
}

#[test]
fn a_bare_host_name_is_no_link_in_markdown() {
    assert_eq!(
        markdown::escape("www.example.com (WWW.example.com) aws_lb.web"),
        "www&#46;example.com (WWW&#46;example.com) aws_lb.web"
    );
}
