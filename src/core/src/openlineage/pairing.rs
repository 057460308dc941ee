//! The `columnLineage` and `lineage` facets: which inputs and columns make an output.

use lineage_model::{Dependence, LinkReport, PairingReport, Reported, Sym, TextKind, Transform, redact_as};

use super::Translation;
use super::event::{Dataset, FieldLineage, Lineage, Source, Transformation, is};

impl<'a> Translation<'a> {
    pub(super) fn add_lineage_facets(&mut self, dataset: &'a Dataset<'a>, output: &Reported) -> Result<(), String> {
        for (facet, name, exact) in
            [(&dataset.facets.column_lineage, "columnLineage", false), (&dataset.facets.lineage, "lineage", true)]
        {
            if let Some(facet) = facet.as_ref().filter(|facet| !facet.deleted) {
                self.add_facet(facet, output.clone(), exact).map_err(|why| format!("facets.{name}: {why}"))?;
            }
        }
        Ok(())
    }

    /// An entry of a job's `lineage` facet. One whose target is a job names what the job reads.
    pub(super) fn add_entry(&mut self, entry: &'a Lineage<'a>) -> Result<(), String> {
        if is(&entry.r#type, "JOB") {
            for source in entry.inputs.iter().filter(|source| entry.name.is_none() && !is(&source.r#type, "JOB")) {
                let input = self.source_name(source)?.clone();
                self.lineage.reads.push(input);
            }
            return Ok(());
        }
        let output = self
            .names
            .get(entry.namespace.as_deref().unwrap_or_default(), entry.name.as_deref().unwrap_or_default())?
            .clone();
        self.add_facet(entry, output, true)
    }

    fn source_name(&mut self, source: &'a Source<'a>) -> Result<&Reported, String> {
        self.names.get(source.namespace.as_deref().unwrap_or_default(), source.name.as_deref().unwrap_or_default())
    }

    fn add_facet(&mut self, facet: &'a Lineage<'a>, output: Reported, exact: bool) -> Result<(), String> {
        let mut pairing = PairingReport::new(Some(output), exact);
        let of_rows = facet.inputs.iter().map(|source| (None, source));
        let of_fields = facet
            .fields
            .0
            .iter()
            .flat_map(|(name, field)| field.inputs.iter().map(move |source| (Some((&**name, field)), source)));
        for (target, source) in of_rows.chain(of_fields).filter(|(_, source)| !is(&source.r#type, "JOB")) {
            let input = pairing.input(self.source_name(source)?);
            // Some producers send `*` for a table whose columns they do not know.
            let is_column = |name: &str| !name.is_empty() && name != "*";
            let Some(from) =
                source.field.as_deref().filter(|from| is_column(from) && target.is_none_or(|(to, _)| is_column(to)))
            else {
                continue;
            };
            let from = Sym::new(from);
            let to = target.map(|(to, _)| Sym::new(to));
            let mut link = |(kind, transform, description): (Dependence, Transform, Option<&str>)| {
                let expression = description.filter(|text| !text.trim().is_empty());
                let expression = expression.map(|text| Sym::new(&redact_as(TextKind::Code, text)));
                let kind = if to.is_none() { Dependence::Indirect } else { kind };
                pairing.links.push(LinkReport {
                    input,
                    from: from.clone(),
                    to: to.clone(),
                    kind,
                    transform,
                    expression,
                });
            };
            source.transformations.iter().map(stated).for_each(&mut link);
            if source.transformations.is_empty() {
                link(target.map_or((Dependence::Direct, Transform::Unknown, None), |(_, field)| older_form(field)));
            }
        }
        // Empty column lineage says nothing, while an empty `lineage` facet says that there are no inputs.
        if exact || !pairing.inputs.is_empty() {
            self.add_pairing(pairing);
        }
        Ok(())
    }

    /// An output has one pairing, however many facets speak of it.
    pub(super) fn add_pairing(&mut self, pairing: PairingReport) {
        let Some(known) = self.lineage.pairings.iter_mut().find(|known| known.output == pairing.output) else {
            return self.lineage.pairings.push(pairing);
        };
        known.exact |= pairing.exact;
        let places: Vec<_> = pairing.inputs.iter().map(|input| known.input(input)).collect();
        known.links.extend(pairing.links.into_iter().map(|link| LinkReport { input: places[link.input], ..link }));
    }
}

fn stated<'t>(transformation: &'t Transformation<'_>) -> (Dependence, Transform, Option<&'t str>) {
    const SUBTYPES: [(&str, Transform); 9] = [
        ("IDENTITY", Transform::Identity),
        ("TRANSFORMATION", Transform::Transformation),
        ("AGGREGATION", Transform::Aggregation),
        ("JOIN", Transform::Join),
        ("GROUP_BY", Transform::GroupBy),
        ("FILTER", Transform::Filter),
        ("SORT", Transform::Sort),
        ("WINDOW", Transform::Window),
        ("CONDITIONAL", Transform::Conditional),
    ];
    let kind = if is(&transformation.r#type, "INDIRECT") { Dependence::Indirect } else { Dependence::Direct };
    let transform = SUBTYPES
        .iter()
        .find(|(name, _)| is(&transformation.subtype, name))
        .map_or(Transform::Unknown, |(_, transform)| *transform);
    (kind, transform, transformation.description.as_deref())
}

fn older_form<'f>(field: &'f FieldLineage<'_>) -> (Dependence, Transform, Option<&'f str>) {
    let transform = match &field.transformation_type {
        stated if is(stated, "IDENTITY") => Transform::Identity,
        stated if is(stated, "MASKED") => Transform::Transformation,
        _ => Transform::Unknown,
    };
    (Dependence::Direct, transform, field.transformation_description.as_deref())
}
