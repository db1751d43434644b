//! `dsh score`.

use anyhow::{Result, ensure};
use dsh_actors::{SessionOptions, seams::Change};
use dsh_events::Scored;

use crate::{args::Misuse, scoring, shell::Shell};

#[derive(clap::Args)]
#[command(override_usage = "dsh score [OPTIONS] [SESSION] [SCORE]")]
#[command(after_help = "Example: dsh score 7f3a 0.5 --note \"right, but slow\"")]
pub struct Score {
    /// The session [default: this folder's newest], and its score from 0 to 1, where 1 is a pass
    #[arg(num_args = 0..=2, value_names = ["SESSION", "SCORE"], allow_negative_numbers = true)]
    words: Vec<String>,
    /// Why it has that score
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    /// Label the run; it can be repeated, and KEY= takes a label away
    #[arg(long, value_name = "KEY=VALUE", value_parser = scoring::tag)]
    tag: Vec<(String, String)>,
}

impl Score {
    pub fn run(mut self, shell: &Shell) -> Result<u8> {
        // An id may be all digits, so a lone word is a score only if it is a short one or has a point.
        let has_score = match &self.words[..] {
            [word] => word.parse::<f64>().is_ok() && (word.len() < 4 || word.contains('.')),
            words => !words.is_empty(),
        };
        let score = self.words.pop_if(|_| has_score).map(|word| scoring::score(&word));
        let score = score.transpose().map_err(|why| Misuse(why.into()))?;
        ensure!(
            score.is_some() || !self.tag.is_empty() && self.note.is_none(),
            Misuse(
                "give a score from 0 to 1, as in: dsh score 0.5; or only tags, with --tag".into()
            )
        );
        let id = shell.session(self.words.first().map(String::as_str))?.id().split().0;
        let options =
            SessionOptions { tags: self.tag.into_iter().collect(), ..SessionOptions::default() };
        let scored =
            score.map(|_| Scored { score, by_check: false, note: self.note.unwrap_or_default() });
        shell.drive(move |desk| {
            let (id, options, scored) = (id.clone(), options.clone(), scored.clone());
            async move {
                let session = desk.reach(&id).await?;
                desk.configure(&session, &options).await?;
                if let Some(scored) = scored {
                    desk.change(&session, Change::Score(scored)).await?;
                }
                Ok(0)
            }
        })
    }
}
