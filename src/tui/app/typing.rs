//! The lines that take text: the filter, the prompts, the search and the formula.

use super::{App, Effect, Line, Overlay, Question};
use crate::tui::keymap::Action;

impl App {
    /// Changes the line that has the keyboard, if one has.
    pub(super) fn type_with(&mut self, change: impl FnOnce(&mut Line)) {
        let is_searching = self.is_browsing() && self.browser.is_searching;
        match &mut self.overlay {
            Overlay::Filter => {
                change(&mut self.filter);
                self.stale = true;
            }
            Overlay::Prompt(_, line) => change(line),
            Overlay::Editor(editor) => editor.edit(&self.names, &self.columns, change),
            _ if is_searching => self.browser.edit(change),
            _ => {}
        }
    }

    pub(super) fn paste(&mut self, text: &str) {
        self.browser.is_searching |= self.is_browsing();
        let mut outcome = Ok(());
        self.type_with(|line| outcome = line.paste(text));
        if let Err(refusal) = outcome {
            self.complain(refusal);
        }
    }

    pub(super) fn act_in_prompt(&mut self, action: Action) {
        match (action, &self.overlay) {
            (Action::Accept, Overlay::Prompt(question, line)) => {
                let answer = line.text().trim().to_owned();
                if answer.is_empty() {
                    return;
                }
                let columns = self.columns.iter().map(|column| column.name.clone());
                self.effects.push(match question {
                    Question::ViewName => Effect::SaveView {
                        name: answer,
                        columns: columns.collect(),
                    },
                    Question::RecordingPath => Effect::StartRecording { path: answer },
                });
            }
            (Action::Back, Overlay::Filter) => {
                self.filter = Line::default();
                self.stale = true;
            }
            (Action::Accept | Action::Back, _) => {}
            _ => {
                self.move_selection(action);
                return;
            }
        }
        self.overlay = Overlay::None;
    }
}
