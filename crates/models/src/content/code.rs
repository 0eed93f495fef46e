//! Tells whether Markdown text is inside code, where tags are being quoted and not used.

/// A run of this many backticks or tildes opens a block. A shorter run of backticks lasts for its line.
const FENCE: usize = 3;

#[derive(Default)]
pub struct Code {
    /// The run of marks that has not ended yet.
    run: Option<(char, usize)>,
    /// The run that opened the code we are in.
    open: Option<(char, usize)>,
}

impl Code {
    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub fn follow(&mut self, c: char) {
        match &mut self.run {
            Some((mark, length)) if *mark == c => *length += 1,
            _ => {
                self.end_run();
                self.run = matches!(c, '`' | '~').then_some((c, 1));
            }
        }
        if c == '\n' {
            self.open = self.open.filter(|&(_, length)| length >= FENCE);
        }
    }

    fn end_run(&mut self) {
        let Some((mark, length)) = self.run else { return };
        match self.open {
            None if mark == '`' || length >= FENCE => self.open = self.run,
            Some((opener, needed)) if opener == mark && length >= needed => self.open = None,
            _ => {}
        }
    }
}
