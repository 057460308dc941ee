//! Worse input never replaces better: when an import leaves a task's lineage as it was.

use lineage_model::{
    AssetId, CodeKey, Diagnostic, LineageReport, Rank, Reported, Script, Shape, Task, TaskId, TaskReport, Template,
    Timestamp, into_set, quoted,
};
use lineage_sql::NOT_UNDERSTOOD;

use super::draft::Draft;
use crate::graph::Records;

/// What a report names, by id, before any of it is applied. None stands for assets that the graph lacks.
pub(super) struct Named {
    pub assets: Vec<Option<AssetId>>,
    pub outputs: Vec<Option<AssetId>>,
    edges: Vec<(Option<AssetId>, Option<AssetId>)>,
}

impl Draft<'_> {
    pub(super) fn reported_lineage(&self, lineage: &LineageReport) -> Named {
        let find = |reported: &Reported| self.find_as_given(&reported.name);
        let analysis = lineage.analysis.iter();
        let pairings = lineage.pairings.iter().chain(analysis.clone().flat_map(|analysis| &analysis.pairings));
        let outputs = into_set(pairings.clone().filter_map(|pairing| pairing.output.as_ref()).map(find));
        let inputs = pairings.clone().flat_map(|pairing| &pairing.inputs);
        let tables = analysis.flat_map(|analysis| &analysis.tables).map(|(table, _)| table);
        let edges = pairings.flat_map(|pairing| {
            let output = pairing.output.as_ref().and_then(find);
            pairing.inputs.iter().map(move |input| (find(input), output))
        });
        Named {
            assets: into_set(inputs.chain(tables).map(find).chain(outputs.clone())),
            outputs,
            edges: into_set(edges),
        }
    }

    /// With the tables that its code only creates or drops.
    pub fn assets_named_by(&self, task: &Task) -> Vec<AssetId> {
        let in_code = task.code().into_iter().flat_map(|version| version.names.iter().copied());
        into_set(task.flows.iter().flat_map(|flow| flow.assets()).chain(in_code).map(|id| self.surviving(id)))
    }

    pub fn reason_to_keep(&self, id: TaskId, report: &TaskReport) -> Option<Diagnostic> {
        self.import.filter(|import| !import.options.force)?;
        let new = report.lineage.as_ref()?;
        let task = self.task(id);
        let old = &task.definitions().find(|claim| claim.origin == *self.origin)?.shape;
        let kept = |line, why: String| {
            let message = format!("it keeps its earlier lineage, because {why}");
            Some(Diagnostic { line, ..Diagnostic::new(Diagnostic::KEPT, message) })
        };
        let unread = |template: &Option<Box<Template>>| template.as_ref().map_or(0, |template| template.unread_parts);
        if unread(&new.template) > unread(&old.template) && self.loses_lineage(task, old, new) {
            return kept(None, "a part of its input could not be read".into());
        }
        let old_script = old.script.as_ref().filter(|_| self.origin.rank() > Rank::Observation)?;
        let (Some(code), Some(analysis)) = (&report.code, &new.analysis) else {
            let message = "it was not compiled this time, so it keeps the lineage of its earlier SQL";
            return self.is_only_uncompiled(old, new).then(|| Diagnostic::new(Diagnostic::KEPT_UNCOMPILED, message));
        };
        if self.is_only_rendered(old, new) {
            let message = "it has not changed, so it keeps the SQL that was compiled";
            return Some(Diagnostic::new(Diagnostic::KEPT_COMPILED, message));
        }
        let lacks_default = new.script.as_ref().is_some_and(|script| {
            (old_script.catalog.is_some() && script.catalog.is_none())
                || (old_script.schema.is_some() && script.schema.is_none())
        });

        let is_given = |name| new.template.iter().any(|template| template.variables.contains(name));
        let mut variables = old.template.iter().flat_map(|template| &template.variables);
        if let Some(name) = variables.find(|name| !is_given(name) && has_placeholder(code, name)) {
            return kept(None, format!("the variable {} has no value this time", quoted(name)));
        }
        let old_gaps = old.analysis.as_ref().map_or(&[][..], |analysis| &analysis.gaps);
        let count = |gaps: &[Diagnostic], code: &str| gaps.iter().filter(|gap| *gap.code == *code).count();
        let is_new_harm = |gap: &&Diagnostic| match gap.code.as_str() {
            NOT_UNDERSTOOD => count(&analysis.gaps, NOT_UNDERSTOOD) > count(old_gaps, NOT_UNDERSTOOD),
            Diagnostic::TEMPLATE_GAP => old_gaps.iter().all(|old| old.message != gap.message),
            "PLACEHOLDER" => !old_gaps.contains(gap),
            "DEFAULT_NAME" => lacks_default || (!old_gaps.contains(gap) && CodeKey::of(code) == old_script.code),
            _ => false,
        };
        let loses_all_sql = analysis.pairings.is_empty() && new.script.as_ref().is_some_and(Script::has_template_gap);
        let gap = analysis.gaps.iter().find(is_new_harm);
        let gap = gap.filter(|_| loses_all_sql || self.loses_lineage(task, old, new))?;
        kept(gap.line, gap.message.to_string())
    }

    /// SQL that was stored without a checksum is trusted as long as the task depends on the same tables.
    fn is_only_uncompiled(&self, old: &Shape, new: &LineageReport) -> bool {
        let Some(checksum) = new.template.as_ref().and_then(|template| template.checksum.as_ref()) else {
            return false;
        };
        let old_checksum = old.template.as_ref().and_then(|template| template.checksum.as_ref());
        let stated = into_set(old.datasets().into_iter().map(|id| Some(self.surviving(id))));
        old_checksum.is_none_or(|old| old == checksum) && stated == self.reported_lineage(new).assets
    }

    /// Other inputs show that a variable has changed, unless the template could not be rendered whole.
    fn is_only_rendered(&self, old: &Shape, new: &LineageReport) -> bool {
        let Some(rendered) = new.script.as_ref().filter(|script| script.rendering.is_some()) else { return false };
        let stated = into_set(old.datasets().into_iter().map(|id| Some(self.surviving(id))));
        let pairings = new.pairings.iter().flat_map(|pairing| pairing.inputs.iter().chain(&pairing.output));
        let restated = into_set(pairings.map(|table| self.find_as_given(&table.name)));
        old.script.as_ref().is_some_and(|script| script.rendering.is_none() && script.output == rendered.output)
            && has_same_checksum(old, new)
            && (rendered.has_template_gap() || stated == restated)
    }

    /// When the task was last defined by rendering the very code that this report has compiled. A manifest is often
    /// older than the scan before it, and yet knows better.
    pub(super) fn rendered_at(&self, id: TaskId, report: &TaskReport) -> Option<Timestamp> {
        let new = report.lineage.as_ref().filter(|new| new.script.as_ref().is_some_and(|it| it.rendering.is_none()))?;
        let claim = self.task(id).definitions().find(|claim| claim.origin == *self.origin)?;
        let is_rendered = claim.shape.script.as_ref().is_some_and(|script| script.rendering.is_some());
        (is_rendered && has_same_checksum(&claim.shape, new)).then_some(claim.at)
    }

    fn loses_lineage(&self, task: &Task, old: &Shape, new: &LineageReport) -> bool {
        let named = self.reported_lineage(new);
        let lacks_edge = old.all_pairings().any(|pairing| {
            let output = pairing.output.map(|output| self.surviving(output));
            pairing
                .inputs
                .iter()
                .any(|input| named.edges.binary_search(&(Some(self.surviving(*input)), output)).is_err())
        });
        lacks_edge || self.assets_named_by(task).iter().any(|asset| named.assets.binary_search(&Some(*asset)).is_err())
    }
}

fn has_same_checksum(old: &Shape, new: &LineageReport) -> bool {
    let [old, new] = [&old.template, &new.template].map(|template| template.as_ref()?.checksum.as_ref());
    old.is_some() && old == new
}

/// Whether the code holds `${name}` or `{{ name }}`.
fn has_placeholder(code: &str, name: &str) -> bool {
    code.match_indices(name).any(|(start, _)| {
        let before = code[..start].trim_end();
        (before.ends_with("${") || before.ends_with("{{")) && code[start + name.len()..].trim_start().starts_with('}')
    })
}
