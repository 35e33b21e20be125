//! From what each event did to the one that is to be named, and whether that is sure.

use super::event::Event;
use super::lookup::Coverage;

/// What an event did to the thing that has drifted. Of those in one second, the order here is taken to be theirs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bearing {
    /// It left something else than AWS has now, so nothing before it is the cause.
    Contradicts,
    /// The same, unless AWS spells the value in another way than the request did.
    Differs,
    /// It is about another attribute, member or object.
    Unrelated,
    /// It is the right kind of call, on this object.
    Might,
    /// It names the very thing, but not what became of it.
    Touches,
    /// It asked for what AWS has now, and would have succeeded had that been so already.
    Sets,
    /// It brought about what AWS has now, or it would have failed.
    Made,
}

pub struct Verdict<'a> {
    pub event: Event<'a>,
    pub is_sure: bool,
}

impl<'a> Verdict<'a> {
    fn guess(event: Event<'a>) -> Self {
        Self {
            event,
            is_sure: false,
        }
    }
}

impl Bearing {
    pub fn or_contradicts(self, is_as_now: impl FnOnce() -> bool) -> Self {
        if is_as_now() { self } else { Self::Contradicts }
    }
}

/// `None` when no event can be the cause: it may not have arrived yet, or be too old.
pub fn decide(mut judged: Vec<(Event, Bearing)>, coverage: Coverage) -> Option<Verdict> {
    use Bearing::{Contradicts, Differs, Made, Might, Sets, Touches};

    judged.sort_by_key(|(event, bearing)| (event.time, *bearing));
    let barrier = judged
        .iter()
        .rposition(|(_, bearing)| matches!(bearing, Contradicts | Differs));
    let is_at_barrier = |event: &Event| barrier.is_some_and(|at| judged[at].0.time == event.time);
    let since = judged[barrier.map_or(0, |at| at + 1)..].iter();
    let those = |wanted: Bearing| {
        // An apply sets and unsets within a second, and may do the one as a person does.
        let is_part_of_apply =
            move |event: &Event| event.is_terraform() && (wanted < Sets || is_at_barrier(event));
        let found = since.clone().filter(move |(_, bearing)| *bearing == wanted);
        found
            .map(|(event, _)| *event)
            .filter(move |event| !is_part_of_apply(event))
    };
    let (event, rivals): (_, Vec<_>) = if let Some(made) = those(Made).next_back() {
        let unclear = those(Touches).filter(|_| is_at_barrier(&made));
        let rivals = those(Made).chain(those(Sets)).chain(unclear);
        (made, rivals.filter(|it| it.time >= made.time).collect())
    } else if let Some(first) = those(Sets).next() {
        // The console sends a whole form again, so an earlier call that shows no value may be the real cause.
        let earlier = those(Might).filter(|it| it.time <= first.time);
        let rivals = those(Sets).chain(those(Touches)).chain(earlier);
        if coverage == Coverage::Partial && !first.has_only_terms() {
            return Some(Verdict::guess(first));
        }
        (first, rivals.collect())
    } else {
        let respelled = barrier
            .map(|at| judged[at])
            .filter(|(event, bearing)| *bearing == Differs && !event.is_terraform());
        let event = (those(Touches).next_back())
            .or(respelled.map(|(event, _)| event))
            .or(those(Might).next_back())?;
        return Some(Verdict::guess(event));
    };
    // Terraform's own call cannot have caused drift, unless it came from another stack.
    let is_sure = !event.is_terraform() && rivals.iter().all(|it| it.user() == event.user());
    Some(Verdict { event, is_sure })
}
