//! Someone changes rules, holders and health between any two writes of a run, a resume and an undo, with crashes among them.

pub mod support;

use std::collections::BTreeSet;

use driftscope_core::fix::consent::Risk;
use driftscope_core::fix::gate::{Harm, Way};
use driftscope_core::fix::rotate::Rotation;
use driftscope_engine::Session;
use driftscope_engine::workflow::{self, Proposal, Request};
use driftscope_model::{Direction, GroupRule, Peer};
use driftscope_testkit::seeded;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use support::fake_cloud::WriteFault;
use support::meddling::Meddling;
use support::packet_filter::{Filter, Packet, STRANGER};
use support::{Scenario, no_terraform, quiet};

/// One command, and what goes on around it.
#[derive(Clone, Debug)]
struct Sitting {
    before: Vec<Meddling>,
    /// Each after the write at this position.
    during: Vec<(usize, Meddling)>,
    crash: Option<(usize, WriteFault)>,
    /// Whether the user accepts the new risks that a resume or an undo shows.
    accepts: bool,
}

#[derive(Clone, Debug)]
struct Story {
    setting: Vec<Meddling>,
    cover: bool,
    /// The run, a resume, and two tries at an undo.
    sittings: [Sitting; 4],
}

fn any_meddling(session: &Session) -> BoxedStrategy<Meddling> {
    let resource = |address: &str| session.estate.stacks[0].resource(address).unwrap();
    let groups = ["old", "new", "old", "new", "client", "database"]
        .map(|name| {
            resource(&format!("aws_security_group.{name}"))
                .id()
                .to_owned()
        })
        .to_vec();
    let mut interfaces = ["web", "client", "database"]
        .map(|name| {
            resource(&format!("aws_instance.{name}")).state()["primary_network_interface_id"]
                .to_string()
        })
        .to_vec();
    interfaces.push(resource("aws_network_interface.lone").id().to_owned());
    let ranges = ["0.0.0.0/0", "10.0.0.0/16", "10.0.200.0/24"].map(Peer::range);
    let peers: Vec<_> = groups
        .iter()
        .cloned()
        .map(Peer::Group)
        .chain(ranges)
        .collect();
    let traffic = select(vec![
        (Direction::Ingress, "tcp", 22, 22),
        (Direction::Ingress, "tcp", 443, 443),
        (Direction::Ingress, "tcp", 443, 443),
        (Direction::Ingress, "tcp", 443, 8080),
        (Direction::Egress, "-1", 0, 0),
    ]);
    let group = || select(groups.clone());
    let rule =
        (group(), traffic, select(peers)).prop_map(|(group, (way, protocol, from, to), peer)| {
            GroupRule::new(&group, way, protocol, (Some(from), Some(to)), peer)
        });
    let vital = select(groups[..2].to_vec())
        .prop_map(|group| support::meddling::ingress(&group, 443, Peer::range("10.0.0.0/16")));
    prop_oneof![
        8 => rule.prop_map(Meddling::Rule),
        2 => vital.prop_map(Meddling::Rule),
        3 => (select(interfaces), group()).prop_map(|(interface, group)| Meddling::Group { interface, group }),
        2 => (0..3u8, group()).prop_map(|(number, group)| Meddling::Join { number, group }),
        1 => select(vec!["healthy", "unhealthy"]).prop_map(|state| Meddling::Health { state, spared: None }),
    ]
    .boxed()
}

fn any_story(session: &Session) -> impl Strategy<Value = Story> + use<> {
    use prop::collection::vec;
    let meddling = any_meddling(session);
    let crash = (
        0..10usize,
        select(vec![WriteFault::CrashBefore, WriteFault::CrashAfter]),
    );
    let sitting = (
        vec(meddling.clone(), 0..2),
        vec((0..10usize, meddling.clone()), 0..3),
        prop::option::weighted(0.4, crash),
        any::<bool>(),
    )
        .prop_map(|(before, during, crash, accepts)| Sitting {
            before,
            during,
            crash,
            accepts,
        });
    (
        vec(meddling, 0..7),
        any::<bool>(),
        prop::array::uniform4(sitting),
    )
        .prop_map(|(setting, cover, sittings)| Story {
            setting,
            cover,
            sittings,
        })
}

/// Judges each of our writes by the packets that pass just before and just after it.
#[derive(Default)]
struct Referee {
    last: Filter,
    /// The network as it would be had we written nothing.
    without_us: Filter,
    we_gained: BTreeSet<Packet>,
    we_lost: BTreeSet<Packet>,
}

impl Referee {
    fn judge(&mut self, before: &Filter, after: Filter, way: Way, accepted: &[Risk]) {
        self.without_us.follow(&self.last, before);
        let (passed, passes) = (before.packets(), after.packets());
        let harms = || accepted.iter().filter_map(Risk::harm);
        for packet in &passed - &passes {
            let is_flagged = harms().any(|harm| {
                matches!(harm, Harm::Loses(rule) if before.matches(rule, &packet) || self.without_us.matches(rule, &packet))
            });
            let is_ours = self.we_gained.contains(&packet)
                || way == Way::Forward && !self.without_us.passes(&packet);
            assert!(is_flagged || is_ours, "{way:?}: lost {packet:?}");
            self.we_lost.insert(packet);
        }
        for packet in &passes - &passed {
            let is_open = packet.direction == Direction::Ingress && packet.other == STRANGER;
            let is_flagged = harms()
                .any(|harm| matches!(harm, Harm::Opens(rule) if after.matches(rule, &packet)));
            assert!(
                !is_open || is_flagged || self.we_lost.contains(&packet),
                "{way:?}: opened {packet:?}"
            );
            self.we_gained.insert(packet);
        }
        self.last = after;
    }
}

/// Sets the account up as the story has it, and plans the rotation.
async fn propose(scenario: &Scenario, session: &Session, story: &Story) -> Proposal {
    scenario.reset();
    scenario.cloud.account().meddle(&story.setting);
    let rotation = Rotation {
        from: "aws_security_group.old".to_owned(),
        to: "aws_security_group.new".to_owned(),
        cover: story.cover,
        ..Rotation::default()
    };
    let request = Request::Rotate { stack: 0, rotation };
    let (workflow, options) = (scenario.workflow(), Default::default());
    let proposal = workflow.propose(session.clone(), request, &options, no_terraform);
    proposal.await.unwrap()
}

/// Gives the number of writes, and of the commands that the gate stopped.
#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn play(scenario: &Scenario, session: &Session, story: Story) -> (usize, usize) {
    let (cloud, workflow) = (&scenario.cloud, scenario.workflow());
    let proposal = propose(scenario, session, &story).await;
    let shown = proposal
        .fix
        .steps
        .iter()
        .flat_map(|step| step.risks.clone());
    let shown: Vec<_> = shown.collect();

    let mut referee = Referee::default();
    let mut stops = 0;
    let ways = [Way::Forward, Way::Forward, Way::Back, Way::Back];
    for (sitting, way) in story.sittings.into_iter().zip(ways) {
        cloud.account().meddle(&sitting.before);
        let mut accepted = Vec::new();
        let (mut runner, way) = match workflow.journal(None) {
            Ok(journal) => {
                let way = if way == Way::Back { way } else { journal.way() };
                if sitting.accepts {
                    let foreseen = workflow::foresee(session, &journal, way).await.unwrap();
                    accepted.extend(foreseen.risks().cloned());
                }
                (workflow.reopen(session, &journal.id, quiet()).unwrap(), way)
            }
            Err(_) => (proposal.open(quiet()).unwrap(), Way::Forward),
        };
        runner.allow(&accepted);
        {
            let mut account = cloud.account();
            let made = account.writes.len();
            account.write_fault = sitting.crash.map(|(at, crash)| (made + at, crash));
            let during = sitting.during.into_iter();
            account.meddlings = during.map(|(at, it)| (made + at, it)).collect();
        }
        // Any refusal is fine: only what is written is judged.
        if way == Way::Back {
            cloud.unless_it_crashes(runner.undo()).await;
        } else {
            accepted.extend(shown.clone());
            cloud.unless_it_crashes(runner.run_all()).await;
        }
        stops += usize::from(!runner.refused().is_empty());
        let written = std::mem::take(&mut cloud.account().written);
        for (before, after) in written {
            referee.judge(&Filter::of(&before), Filter::of(&after), way, &accepted);
        }
    }
    let writes = cloud.account().writes.len();
    (writes, stops)
}

#[test]
fn no_write_loses_a_flow_or_opens_a_port_without_its_flag() {
    let scenario = Scenario::new("rotation");
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let session = runtime
        .unwrap()
        .block_on(scenario.workflow().load())
        .unwrap();
    let totals = std::cell::Cell::new((0, 0));
    let config = ProptestConfig {
        max_shrink_iters: 30,
        ..seeded(40)
    };
    let outcome = TestRunner::new(config).run(&any_story(&session), |story| {
        let (writes, stops) = play(&scenario, &session, story);
        totals.set((totals.get().0 + writes, totals.get().1 + stops));
        Ok(())
    });
    outcome.unwrap();
    let (writes, stops) = totals.get();
    assert!(writes > 200 && stops > 5, "{writes} writes, {stops} stops");
}

#[tokio::test(start_paused = true)]
async fn left_alone_no_run_and_no_undo_is_stopped() {
    let scenario = Scenario::new("rotation");
    let session = scenario.workflow().load().await.unwrap();
    let stories = any_story(&session);
    let config = seeded(12);
    let cases = config.cases;
    let mut random = TestRunner::new(config);
    for _ in 0..cases {
        let story = stories.new_tree(&mut random).unwrap().current();
        println!("{:?}, cover: {}", story.setting, story.cover);
        let mut runner = propose(&scenario, &session, &story)
            .await
            .open(quiet())
            .unwrap();
        runner.run_all().await.unwrap();
        runner.undo().await.unwrap();
    }
}
