//! Classes that people set, override or clear.

use lineage_model::{Class, ClassAction, ClassMark, FullName, Sym, WriteError, WriteErrorCode, quoted};

use super::draft::Draft;
use crate::graph::Records;

impl Draft<'_> {
    pub fn classify(
        &mut self,
        name: &FullName,
        class: &Class,
        action: ClassAction,
        reason: &Sym,
    ) -> Result<(), WriteError> {
        let id = self.writable(&name.asset)?;
        let column = self.readable_column(id, name)?;
        let (replaced, mut marks): (Vec<_>, Vec<_>) = self
            .asset(id)
            .extras()
            .marks
            .iter()
            .cloned()
            .partition(|mark| mark.column == column && mark.class == *class);
        let class_name = quoted(&class.0);
        if action == ClassAction::Clear && replaced.is_empty() {
            return Err(WriteErrorCode::NotFound.because(format!(
                "{class_name} was neither set nor overridden at {}; to stop a class that is inherited or tagged, override it",
                quoted(&name.to_string())
            )));
        }
        let opens_data = match action {
            ClassAction::Set => false,
            ClassAction::Override => true,
            ClassAction::Clear => replaced.iter().any(|mark| !mark.overrides),
        };
        if opens_data && !self.authority.may_select(self.base.policy().groups_of(class)) {
            let who = quoted(self.actor.label());
            return Err(WriteErrorCode::Forbidden
                .because(format!("{who} may not select {class_name}, and so may not take it off any data")));
        }
        let author = self.actor.label().clone();
        let at = self.context.now;
        let overrides = action == ClassAction::Override;
        if action != ClassAction::Clear {
            if replaced.iter().any(|mark| (mark.overrides, &mark.author, &mark.reason) == (overrides, &author, reason))
            {
                return Ok(());
            }
            marks.push(ClassMark { column, class: class.clone(), overrides, author, reason: reason.clone(), at });
        }
        let asset = self.asset_mut(id);
        asset.declared_at.raise(at);
        asset.extras_mut().marks = marks;
        Ok(())
    }
}
