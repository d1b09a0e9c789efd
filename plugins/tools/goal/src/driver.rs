//! Sends an agent back to its goal. The rounds stay in one turn, so `dshd run` waits for them, a
//! cancel ends them, and they go on after a crash.

use dshd_sdk::{
    Cx, Declare, NoConfig, Plugin, Result,
    api::{
        agents::{Continue, TurnEnded, TurnStopping},
        content::Block,
        log::{Delivery, NewEvent, Notice, Outcome},
        prompt::Section,
        sessions::{Append, GetState},
        tasks::{Goal, GoalStatus, is_planning},
    },
    kernel::Initialize,
    listener,
};

use crate::{current, last_change, save};

pub struct GoalDriver;

impl Plugin for GoalDriver {
    type Config = NoConfig;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe("Sends one session's agent back to its goal").seamless().lazy();
        declare.inject(&["agents", "sessions"]).add(next_round).add(pause_on_cancel);
        declare.contribute(
            "the goal",
            Section { text: None, order: 100, changing: true, appended: false },
            async |_, cx, _| Ok(active(&cx).await?.map(|goal| instructions(&goal)).unwrap_or_default()),
        );
    }

    async fn initialize(_: NoConfig, _: Initialize) -> Result<Self> {
        Ok(Self)
    }
}

#[listener]
async fn next_round(cx: Cx, stopping: TurnStopping) -> Result<Option<Continue>> {
    let session = stopping.session;
    let state = cx.call(GetState { session: session.clone() }).await?;
    // Waiting input goes first, and the goal goes on at the end of its turn. A plan waits for the user.
    if state.inbox.iter().any(|input| input.delivery == Delivery::Queue) || is_planning(&state.settings) {
        return Ok(None);
    }
    let Some(last) = last_change(&cx).await? else { return Ok(None) };
    if last.is_cancelled {
        return save(&cx, last.into_goal()).await.map(|_| None);
    }
    let (mut goal, key) = (last.goal, Some(format!("goal-round:{}", state.steps)));
    if goal.status != GoalStatus::Active {
        return Ok(None);
    }
    // After a crash, the round may be counted already.
    if last.key != key {
        if goal.rounds >= goal.max_rounds {
            let text =
                format!("The goal is not met after {} rounds. Type /goal resume for more.", goal.rounds);
            cx.call(Append::new(&session, [Notice { text }])).await?;
            return save(&cx, Goal { status: GoalStatus::OutOfRounds, ..goal }).await.map(|_| None);
        }
        goal.rounds += 1;
        cx.call(Append::new(&session, [NewEvent { key, ..goal.clone().into() }])).await?;
    }
    let text = format!("Round {} of {}. {}", goal.rounds, goal.max_rounds, instructions(&goal));
    Ok(Some(Continue { content: vec![Block::text(text)] }))
}

/// Otherwise the user's next question would restart work on the goal.
#[listener]
async fn pause_on_cancel(cx: Cx, ended: TurnEnded) -> Result<()> {
    if ended.end.outcome == Outcome::Cancelled
        && let Some(last) = last_change(&cx).await?.filter(|last| last.is_cancelled)
    {
        save(&cx, last.into_goal()).await?;
    }
    Ok(())
}

async fn active(cx: &Cx) -> Result<Option<Goal>> {
    Ok(current(cx).await?.filter(|goal| goal.status == GoalStatus::Active))
}

fn instructions(goal: &Goal) -> String {
    format!(
        "Work towards this goal. Once you have checked that it is met, call update_goal with `complete`. \
         If you cannot go on without the user, call it with `blocked`.\n\n{}",
        goal.objective
    )
}
