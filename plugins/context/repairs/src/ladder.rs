//! The changes that may help with each refusal, least first. It has no I/O.

use std::cmp::Reverse;

use dshd_sdk::{
    Error,
    api::{
        llm::{Cause, Header, Hints, OVERFLOW, REFUSED, ToolSchema},
        sessions::Size,
    },
    wire,
};

use crate::step::Step;

/// Limits of output tokens that servers often have, and the least that is of any use.
const USUAL_LIMITS: [u64; 4] = [16_384, 8192, 4096, 2048];
const LEAST_OUTPUT: u64 = 256;

/// About as much of the window as an image takes, in the bytes of text.
const IMAGE_AS_TEXT: u64 = 5000;

/// How many images, or sources of tools, are left out one at a time in the search for the bad one.
const SUSPECTS: usize = 6;

/// What a server objects to. If the next refusal has the same, a change has not helped.
#[wire]
pub struct Problem {
    /// Absent for a full window.
    pub cause: Option<Cause>,
    pub is_overflow: bool,
    /// The tool that is blamed.
    pub tool: Option<String>,
}

/// What the ladder knows of the request.
#[derive(Default)]
pub struct Facts {
    pub header: Header,
    pub size: Size,
    /// Oldest first.
    pub images: Vec<Picture>,
    pub has_reasoning: bool,
    /// Since the model's last reply, a message of the user follows another, or a result.
    pub has_odd_roles: bool,
    /// Those of the last request that this model answered. Absent if it has answered none.
    pub accepted_tools: Option<Vec<ToolSchema>>,
    /// If no step is taken, the loop makes room.
    pub can_make_room: bool,
}

pub struct Picture {
    pub bytes: u64,
    /// The model has answered no request that had it.
    pub is_new: bool,
}

/// Each is meant for the request as it was, without the ones before it.
pub fn steps(problem: &Problem, hints: &Hints, facts: &Facts) -> Vec<Step> {
    let turn_limit = hints.max_tokens.map(Step::TurnLimit);
    let mut steps: Vec<Step> = match problem.cause {
        // The loop takes out an input that is too long, and nothing else should be lost for it.
        None if facts.has_long_input() => Vec::new(),
        None => turn_limit.into_iter().chain(facts.lighter(|_| IMAGE_AS_TEXT)).collect(),
        Some(Cause::Bytes) => facts.lighter(|image| image.bytes),
        Some(Cause::OutputLimit) if !problem.is_overflow => {
            let usual =
                USUAL_LIMITS.into_iter().filter(|usual| hints.max_tokens.is_none_or(|named| *usual < named));
            hints.max_tokens.into_iter().chain(usual).map(Step::OutputLimit).collect()
        }
        Some(Cause::OutputLimit | Cause::Balance) => turn_limit.into_iter().collect(),
        Some(Cause::Allowance) => {
            let room = hints.tokens_per_minute.unwrap_or(0).saturating_sub(facts.size.tokens);
            hints.max_tokens.map(|tokens| Step::TurnLimit(tokens.min(room / 2))).into_iter().collect()
        }
        Some(Cause::ImageCount) => {
            let count = facts.images.len();
            // Below the limit, so that the next image does not pass it again.
            let within = hints.max_images.map(|most| (most as usize).saturating_mul(3) / 4);
            let kept = within.into_iter().chain([count / 2, count / 4, 1]).map(|kept| kept.max(1));
            let kept = kept.filter(|kept| hints.max_images.is_none_or(|most| *kept as u64 <= most));
            kept.map(|kept| Step::WithoutOldestImages(count.saturating_sub(kept))).collect()
        }
        Some(Cause::BadImage) => facts.without_bad_image(),
        Some(Cause::Schema) => {
            let blamed = problem.tool.clone().map(|name| vec![vec![name]]);
            let suspects =
                blamed.unwrap_or_else(|| [facts.new_tools()].into_iter().chain(facts.servers()).collect());
            [Step::PlainSchemas].into_iter().chain(suspects.into_iter().map(Step::WithoutTools)).collect()
        }
        Some(Cause::Roles) => vec![Step::StrictRoles, Step::WithoutSystem],
        Some(Cause::Reasoning) => vec![Step::WithoutReasoning, Step::WithReasoning],
        Some(Cause::Unexplained) => facts.guesses(),
        Some(Cause::RateLimit | Cause::Quota | Cause::Filter | Cause::Parameter) => Vec::new(),
    };
    steps.retain(|step| facts.is_changed_by(step));
    steps.dedup();
    if problem.cause == Some(Cause::Unexplained) && !steps.is_empty() {
        steps.insert(0, Step::Unchanged);
    }
    steps
}

impl Problem {
    /// `None` if no change of the request can help.
    pub fn of(error: &Error, hints: &Hints, tools: &[ToolSchema]) -> Option<Self> {
        let can_help = match hints.cause {
            Some(Cause::RateLimit | Cause::Quota | Cause::Filter | Cause::Parameter) => false,
            Some(Cause::Balance) => hints.max_tokens.is_some(),
            Some(_) => true,
            None => error.code == OVERFLOW,
        };
        let by_index = hints.tool_index.and_then(|index| tools.get(index as usize));
        let is_about_tools = error.code == REFUSED && hints.cause == Some(Cause::Schema);
        let tool = by_index.or_else(|| named(&error.message, tools)).filter(|_| is_about_tools);
        let tool = tool.map(|tool| tool.name.clone());
        can_help.then_some(Self { cause: hints.cause, is_overflow: error.code == OVERFLOW, tool })
    }

    /// The server has not said which part of the request it means.
    pub fn is_guessed(&self) -> bool {
        matches!(self.cause, Some(Cause::Unexplained | Cause::BadImage | Cause::Schema))
            && self.tool.is_none()
    }

    /// It follows the words "The server refused".
    pub fn what(&self) -> String {
        let what = match self.cause {
            _ if let Some(tool) = &self.tool => return format!("the definition of the tool `{tool}`"),
            None => "the request as too long",
            Some(Cause::Bytes) => "the request for its size in bytes",
            Some(Cause::OutputLimit) => "the limit of output tokens",
            Some(Cause::Balance) => "the request, since the balance is nearly empty",
            Some(Cause::Allowance) => "the request for having more tokens than the plan allows in a minute",
            Some(Cause::ImageCount) => "the number of images",
            Some(Cause::BadImage) => "an image",
            Some(Cause::Schema) => "the definition of a tool",
            Some(Cause::Roles) => "the order of the messages",
            Some(Cause::Reasoning) => "its earlier reasoning",
            Some(_) => "the request for an unknown reason",
        };
        what.to_owned()
    }
}

impl Facts {
    /// Steps that free a third of the request, two thirds, and all but the newest image. There are none
    /// if the images are too small a part of it to be the cause.
    fn lighter(&self, weight: impl Fn(&Picture) -> u64) -> Vec<Step> {
        let weights: Vec<u64> = self.images.iter().map(weight).collect();
        let (Some(newest), all) = (weights.last(), weights.iter().sum::<u64>()) else { return Vec::new() };
        let total = all + self.size.bytes;
        if all < total / 4 {
            return Vec::new();
        }
        let older = weights.len() - 1;
        let freeing = |bytes: u64| {
            let freed = weights.iter().scan(0, |sum, weight| Some(std::mem::replace(sum, *sum + weight)));
            freed.take_while(|freed| *freed < bytes).count().min(older)
        };
        // Room is made before the newest goes, unless that image is most of what is left.
        let last = (!self.can_make_room || *newest > self.size.bytes).then_some(weights.len());
        let counts = [freeing(total / 3), freeing(total / 3 * 2), older].into_iter().chain(last);
        counts.map(Step::WithoutOldestImages).collect()
    }

    /// Each new image alone, the largest first. Then the larger half of them, all of them, and the old ones too.
    fn without_bad_image(&self) -> Vec<Step> {
        let mut new = self.new_images();
        new.sort_by_key(|index| Reverse((self.images[*index].bytes, *index)));
        let alone = new.iter().take(SUSPECTS).map(|index| vec![*index]);
        let half = Some(new[..new.len() / 2].to_vec()).filter(|half| half.len() > 1);
        let all = Some((0..self.images.len()).collect::<Vec<_>>()).filter(|all| all.len() > new.len());
        alone.chain(half).chain([new.clone()]).chain(all).map(Step::WithoutImages).collect()
    }

    /// Only for a server that has answered before, and only about what can have changed since.
    fn guesses(&self) -> Vec<Step> {
        if self.accepted_tools.is_none() {
            return Vec::new();
        }
        let (tools, images) = (self.new_tools(), self.new_images());
        let old_images = self.images.len() - images.len();
        let guesses = [
            (self.has_odd_roles, Step::StrictRoles),
            (!tools.is_empty(), Step::PlainSchemas),
            (self.has_reasoning, Step::WithoutReasoning),
            (true, Step::WithoutTools(tools)),
            (!images.is_empty(), Step::WithoutOldestImages(old_images.div_ceil(2))),
            (true, Step::WithoutImages(images)),
        ];
        guesses.into_iter().filter_map(|(applies, step)| applies.then_some(step)).collect()
    }

    fn is_changed_by(&self, step: &Step) -> bool {
        let repairs = self.header.repairs.clone().unwrap_or_default();
        match step {
            Step::Unchanged => false,
            Step::WithoutOldestImages(count) => *count > 0,
            Step::WithoutImages(indexes) => !indexes.is_empty(),
            Step::WithoutTools(names) => !names.is_empty(),
            Step::PlainSchemas => !repairs.plain_schemas,
            Step::StrictRoles => !repairs.strict_roles,
            Step::WithoutSystem => !repairs.without_system,
            Step::WithoutReasoning => !repairs.without_reasoning,
            Step::WithReasoning => repairs.without_reasoning,
            Step::OutputLimit(tokens) | Step::TurnLimit(tokens) => {
                (LEAST_OUTPUT..self.header.max_tokens.unwrap_or(u64::MAX)).contains(tokens)
            }
        }
    }

    fn has_long_input(&self) -> bool {
        self.size.input.is_some_and(|input| input.bytes >= self.size.bytes / 10)
    }

    fn new_images(&self) -> Vec<usize> {
        (0..self.images.len()).filter(|index| self.images[*index].is_new).collect()
    }

    /// Those that were added or changed since the model last answered.
    fn new_tools(&self) -> Vec<String> {
        let is_new = |tool: &&ToolSchema| self.accepted_tools.as_ref().is_some_and(|old| !old.contains(tool));
        self.header.tools.iter().filter(is_new).map(|tool| tool.name.clone()).collect()
    }

    /// The tools of each MCP server, which are named `mcp__SERVER__TOOL`.
    fn servers(&self) -> Vec<Vec<String>> {
        let server = |tool: &ToolSchema| tool.name.rsplit_once("__").map(|(server, _)| server.to_owned());
        let groups = self.header.tools.chunk_by(|a, b| server(a) == server(b));
        let names = |group: &[ToolSchema]| group.iter().map(|tool| tool.name.clone()).collect();
        groups.filter(|group| server(&group[0]).is_some()).take(SUSPECTS).map(names).collect()
    }
}

/// The first tool that a message names. A name that is an ordinary word counts only in quotes.
fn named<'a>(message: &str, tools: &'a [ToolSchema]) -> Option<&'a ToolSchema> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    let position = |name: &str| {
        message.match_indices(name).map(|(at, _)| at).find(|at| {
            let (before, after) = (&message[..*at], &message[at + name.len()..]);
            let is_whole = !before.ends_with(is_in_name) && !after.starts_with(is_in_name);
            is_whole && (name.contains('_') || before.ends_with(['\'', '"', '`']))
        })
    };
    tools
        .iter()
        .filter_map(|tool| Some((position(&tool.name)?, tool)))
        .min_by_key(|(at, _)| *at)
        .map(|(_, tool)| tool)
}

#[cfg(test)]
mod tests {
    use dshd_sdk::api::{llm::Repairs, sessions::InputSize};

    use super::{Step::*, *};

    fn tools(names: &[&str]) -> Vec<ToolSchema> {
        let tool =
            |name: &&str| ToolSchema { name: (*name).into(), description: String::new(), input: true.into() };
        names.iter().map(tool).collect()
    }

    fn without(names: &[&str]) -> Step {
        WithoutTools(names.iter().map(|name| (*name).to_owned()).collect())
    }

    /// A request with 10 kB of text, and images of so many kB.
    fn with_images(old: &[u64], new: &[u64]) -> Facts {
        let picture = |is_new| move |kb: &u64| Picture { bytes: kb * 1000, is_new };
        let images = old.iter().map(picture(false)).chain(new.iter().map(picture(true))).collect();
        let size = Size { bytes: 10_000, tokens: 3000, ..Size::default() };
        Facts { images, size, can_make_room: true, ..Facts::default() }
    }

    fn with_tools(names: &[&str], accepted: Option<&[&str]>) -> Facts {
        let header = Header { tools: tools(names), ..Header::default() };
        Facts { header, accepted_tools: accepted.map(tools), ..Facts::default() }
    }

    fn because(cause: Cause) -> Hints {
        Hints { cause: Some(cause), ..Hints::default() }
    }

    #[track_caller]
    fn check(code: dshd_sdk::Code, hints: Hints, facts: Facts, expected: &[Step]) {
        let problem = Problem::of(&Error::new(code, "no"), &hints, &facts.header.tools);
        assert_eq!(problem.map(|problem| steps(&problem, &hints, &facts)).unwrap_or_default(), expected);
    }

    #[test]
    fn a_limit_on_bytes_costs_the_oldest_images_and_only_if_they_are_the_cause() {
        let bytes = || because(Cause::Bytes);
        check(OVERFLOW, bytes(), with_images(&[900; 5], &[900]), &[3, 5, 6].map(WithoutOldestImages));
        check(OVERFLOW, bytes(), with_images(&[5000, 10, 10], &[5]), &[1, 3].map(WithoutOldestImages));
        check(OVERFLOW, bytes(), with_images(&[1], &[1]), &[]);
        check(OVERFLOW, bytes(), with_images(&[], &[8]), &[]);
        check(
            OVERFLOW,
            bytes(),
            Facts { can_make_room: false, ..with_images(&[], &[8]) },
            &[WithoutOldestImages(1)],
        );
    }

    #[test]
    fn a_limit_on_the_number_of_images_keeps_the_newest() {
        let most = |max_images| Hints { max_images, ..because(Cause::ImageCount) };
        check(
            REFUSED,
            most(Some(20)),
            with_images(&[1; 20], &[1]),
            &[6, 11, 16, 20].map(WithoutOldestImages),
        );
        check(REFUSED, most(Some(1)), with_images(&[1; 7], &[1]), &[WithoutOldestImages(7)]);
        check(REFUSED, most(None), with_images(&[1; 7], &[1]), &[4, 6, 7].map(WithoutOldestImages));
        check(REFUSED, most(None), with_images(&[], &[1]), &[]);
    }

    #[test]
    fn a_bad_image_is_sought_among_the_new_ones_the_largest_first() {
        let expected = [vec![2], vec![1], vec![2, 1], vec![0, 1, 2]].map(WithoutImages);
        check(REFUSED, because(Cause::BadImage), with_images(&[99], &[1, 5]), &expected);
        check(REFUSED, because(Cause::BadImage), with_images(&[], &[1]), &[WithoutImages(vec![0])]);
    }

    #[test]
    fn schemas_are_made_plain_before_a_tool_is_left_out() {
        let all = ["read", "mcp__a__x", "mcp__a__y", "mcp__b__x"];
        let at = |tool_index| Hints { tool_index, ..because(Cause::Schema) };
        let servers = [PlainSchemas, without(&all[1..3]), without(&all[3..])];
        check(REFUSED, at(Some(2)), with_tools(&all, None), &[PlainSchemas, without(&["mcp__a__y"])]);
        check(REFUSED, at(None), with_tools(&all, None), &servers);
        check(REFUSED, at(Some(99)), with_tools(&all, None), &servers);
        let mut plain = with_tools(&["read", "new"], Some(&["read"]));
        plain.header.repair(Repairs { plain_schemas: true, ..Repairs::default() });
        check(REFUSED, at(None), plain, &[without(&["new"])]);
    }

    #[test]
    fn a_tool_is_blamed_only_by_its_whole_name() {
        let tools = tools(&["read", "read_image", "mcp__a__x"]);
        for (message, blamed) in [
            ("bad schema for function 'read_image': 'read' is not a type", Some("read_image")),
            ("cannot read the schema of mcp__a__x.", Some("mcp__a__x")),
            ("bad schema in `read`", Some("read")),
            ("cannot read the schema of mcp__a__xy", None),
        ] {
            assert_eq!(named(message, &tools).map(|tool| tool.name.as_str()), blamed, "{message}");
        }
    }

    #[test]
    fn the_limit_of_output_is_only_lowered_and_for_good_only_if_it_is_the_models_own() {
        let to = |cause, max_tokens| Hints { cause, max_tokens, ..Hints::default() };
        let (limit, none) = (Some(Cause::OutputLimit), || with_images(&[], &[]));
        check(REFUSED, to(limit, Some(6000)), none(), &[6000, 4096, 2048].map(OutputLimit));
        let header = Header { max_tokens: Some(4096), ..Header::default() };
        check(REFUSED, to(limit, None), Facts { header, ..none() }, &[OutputLimit(2048)]);
        check(OVERFLOW, to(limit, Some(6000)), none(), &[TurnLimit(6000)]);
        check(OVERFLOW, to(None, Some(900)), none(), &[TurnLimit(900)]);
        check(OVERFLOW, to(None, Some(9)), none(), &[]);
        let plan = |tokens| Hints {
            tokens_per_minute: Some(tokens),
            ..to(Some(Cause::Allowance), Some(tokens / 4))
        };
        check(OVERFLOW, plan(8000), none(), &[TurnLimit(2000)]);
        check(OVERFLOW, plan(3000), none(), &[]);
    }

    #[test]
    fn a_long_input_costs_no_images() {
        let mut facts = with_images(&[1, 1], &[]);
        facts.size.input = Some(InputSize { place: 9, bytes: 5000 });
        check(OVERFLOW, Hints::default(), facts, &[]);
        check(OVERFLOW, Hints::default(), with_images(&[1, 1], &[]), &[WithoutOldestImages(1)]);
    }

    #[test]
    fn guesses_are_few_and_need_a_server_that_has_answered() {
        let unknown = || because(Cause::Unexplained);
        let all = |accepted| Facts {
            images: with_images(&[1, 1], &[1]).images,
            has_reasoning: true,
            has_odd_roles: true,
            ..with_tools(&["read", "new"], accepted)
        };
        let images = [WithoutOldestImages(1), WithoutImages(vec![2])];
        let expected =
            [&[Unchanged, StrictRoles, PlainSchemas, WithoutReasoning, without(&["new"])][..], &images]
                .concat();
        check(REFUSED, unknown(), all(Some(&["read"])), &expected);
        check(REFUSED, unknown(), all(None), &[]);
        check(REFUSED, unknown(), with_tools(&["read"], Some(&["read"])), &[]);
        for cause in [Cause::Filter, Cause::Parameter, Cause::Balance, Cause::RateLimit] {
            check(REFUSED, because(cause), all(Some(&["read"])), &[]);
        }
    }
}
