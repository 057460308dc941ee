//! The power is cut before every sync, and the disk fills at call after call, of the same few scripts.

use super::simulated_disk::SimulatedDisk;
use super::*;
use crate::store::embedded::frame::Frame;
use crate::store::format;

#[derive(Clone, Copy)]
enum Step {
    Commits(usize),
    Replace,
    /// As a command does.
    Reopen,
    /// Without sled's files.
    Rebuild,
}

struct Script {
    start: Image,
    holds: Model,
    steps: &'static [Step],
}

fn new_store() -> Script {
    use Step::*;
    let steps = &[Commits(18), Rebuild, Commits(2), Replace, Commits(4), Reopen, Commits(4)];
    Script { start: Image::new(), holds: Model::new(), steps }
}

/// Of layout 1, as a kill left it: three commits in sled, and two more only in the journal.
fn legacy_store() -> Script {
    let folder = tempfile::tempdir().unwrap();
    let store = folder.path().join("store");
    let db = sled::Config::new().path(&store).flush_every_ms(None).open().unwrap();
    let mut rng = Rng::with_seed(5);
    let mut holds = Model::new();
    let mut journals = [Vec::new(), Vec::new()];
    for version in 1..=5u64 {
        let batch = random_batch(&mut rng);
        apply(&mut holds, &batch);
        journals[usize::from(version < 5)].extend(Frame::encode(version, &batch, 0).unwrap());
        if version == 3 {
            for (key, value) in &holds {
                db.insert(key, value.as_slice()).unwrap();
            }
            db.insert(b"\xffversion", &version.to_be_bytes()).unwrap();
        }
    }
    db.flush().unwrap();
    drop(db);
    let mut start = image_of(folder.path());
    let [first, second] = journals;
    start.insert("format".into(), b"1\n".into());
    start.insert("store/journal.0".into(), first);
    start.insert("store/journal.1".into(), second);
    start.insert("store/journal.version".into(), 5u64.to_be_bytes().into());
    Script { start, holds, steps: &[Step::Commits(1), Step::Replace] }
}

impl Script {
    /// Goes on until something fails. `states` gets the contents at the start, and after each commit that is tried.
    fn run(&self, folder: &Path, disk: &Arc<SimulatedDisk>, states: &mut Vec<Model>) -> Result<(), StoreError> {
        let open = |read_from| Embedded::open_on(folder, disk.clone(), SEGMENT_BYTES, read_from);
        let mut rng = Rng::with_seed(1);
        let mut model = self.holds.clone();
        states.push(model.clone());
        let mut store = open(ReadFrom::Sled)?;
        for step in self.steps {
            let commits = match step {
                Step::Commits(count) => *count,
                Step::Replace => 1,
                Step::Reopen | Step::Rebuild => {
                    drop(store);
                    if matches!(step, Step::Rebuild) {
                        for path in paths_in(&image_of(folder), "sled-") {
                            fs::remove_file(folder.join(path)).unwrap();
                        }
                    }
                    store = open(if matches!(step, Step::Rebuild) { ReadFrom::Sled } else { ReadFrom::Memory })?;
                    0
                }
            };
            for _ in 0..commits {
                let replaces = matches!(step, Step::Replace);
                let batch = random_batch(&mut rng);
                let before = model.clone();
                if replaces {
                    model.clear();
                }
                apply(&mut model, &batch);
                states.push(model.clone());
                let done = store.begin().and_then(|transaction| match replaces {
                    true => {
                        transaction.replace(&mut |sink| batch.iter().try_for_each(|it| sink(&it.0, it.1.as_deref())))
                    }
                    false => transaction.commit(batch),
                });
                assert!(scanned(&store) == if done.is_ok() { model.clone() } else { before });
                done?;
                disk.0.lock().acknowledged += 1;
            }
        }
        Ok(())
    }
}

/// It holds what was acknowledged, or the commit that was under way too, and takes more.
#[track_caller]
fn assert_recovers(folder: &Path, states: &[Model], acknowledged: usize, case: &str) {
    let store = open(folder).unwrap_or_else(|error| panic!("{case}: {error}"));
    let mut model = contents(&store);
    assert!(states.iter().skip(acknowledged).take(2).any(|state| *state == model), "{case}");
    commit(&store, &mut model, vec![(b"after".to_vec(), Some(vec![1]))]);
    drop(store);
    assert!(contents(&open(folder).unwrap()) == model, "{case}");
}

/// A program of layout 1 goes by the `format` file, and must find either its own files or a number that it refuses.
fn assert_old_program_is_safe(script: &Script, image: &Image) {
    if image.get(Path::new("format")).is_none_or(|format| format != b"2\n") {
        assert!(script.start.iter().all(|(path, bytes)| image.get(path) == Some(bytes)));
        assert!(!image.contains_key(Path::new("store/manifest")));
    }
}

fn cut_the_power(script: &Script, min_cuts: usize) {
    let folder = folder_of(&script.start);
    let disk = SimulatedDisk::new(folder.path(), 7);
    disk.0.lock().cuts = Some(Vec::new());
    let mut states = Vec::new();
    script.run(folder.path(), &disk, &mut states).unwrap();
    disk.0.lock().cut();
    let cuts = disk.0.lock().cuts.take().unwrap();
    assert!(cuts.len() >= min_cuts, "{}", cuts.len());
    for (number, cut) in cuts.iter().enumerate() {
        assert_old_program_is_safe(script, &cut.image);
        let case = format!("cut {number}, which left {:?}", cut.image.keys());
        assert_recovers(folder_of(&cut.image).path(), &states, cut.acknowledged, &case);
    }
}

fn fill_the_disk(script: &Script, stride: usize) {
    for calls in (0..).step_by(stride) {
        let folder = folder_of(&script.start);
        let disk = SimulatedDisk::new(folder.path(), 7);
        disk.0.lock().calls_left = Some(calls);
        let mut states = Vec::new();
        if script.run(folder.path(), &disk, &mut states).is_ok() {
            assert!(calls > 20);
            return;
        }
        assert!(Embedded::open_on(folder.path(), disk.clone(), SEGMENT_BYTES, ReadFrom::Sled).is_err());
        assert_old_program_is_safe(script, &image_of(folder.path()));
        let acknowledged = disk.0.lock().acknowledged;
        assert_recovers(folder.path(), &states, acknowledged, &format!("full after {calls} calls"));
    }
}

#[test]
fn a_power_cut_in_a_commit_checkpoint_merge_rebuild_or_replacement_loses_nothing() {
    cut_the_power(&new_store(), 150);
}

#[test]
fn a_power_cut_in_a_conversion_loses_nothing() {
    cut_the_power(&legacy_store(), 30);
}

#[test]
fn a_full_disk_loses_nothing() {
    fill_the_disk(&new_store(), 5);
}

#[test]
fn a_full_disk_in_a_conversion_loses_nothing() {
    fill_the_disk(&legacy_store(), 1);
}

#[test]
fn what_the_earlier_layout_left_half_done_is_converted_whole() {
    let Script { start, holds, .. } = legacy_store();
    let mut half_a_snapshot = start.clone();
    half_a_snapshot.insert("store/snap.0000000000000FFF.generating".into(), vec![1; 40]);
    let move_to_next =
        |path: &Path| path.strip_prefix("store").map_or(path.into(), |it| Path::new("store.next").join(it));
    let mut between_renames: Image = start.iter().map(|(path, bytes)| (move_to_next(path), bytes.clone())).collect();
    between_renames.insert("store.old/db".into(), Vec::new());
    let mut half_a_copy = start.clone();
    half_a_copy.insert("store.next/db".into(), vec![1; 40]);

    for image in [half_a_snapshot, between_renames, half_a_copy] {
        let folder = folder_of(&image);
        assert!(contents(&open(folder.path()).unwrap()) == holds);
        let left = image_of(folder.path());
        assert!(image.keys().all(|path| path == Path::new("format") || !left.contains_key(path)));
    }
}

#[test]
fn a_damaged_store_of_the_earlier_layout_is_refused_untouched() {
    for lost in ["store/db", "store/journal.0", "store/journal.1"] {
        let mut image = legacy_store().start;
        image.insert("store.lock".into(), Vec::new());
        image.remove(Path::new(lost)).unwrap();
        // The journal alone would still hold every commit.
        if lost == "store/db" {
            image.remove(Path::new("store/journal.1"));
        }
        let folder = folder_of(&image);
        assert!(matches!(open(folder.path()), Err(StoreError::Damaged(_))), "{lost}");
        assert!(image_of(folder.path()) == image, "{lost}");
    }
}

#[test]
fn a_record_that_cannot_be_migrated_leaves_the_earlier_layout_untouched() {
    let mut image = legacy_store().start;
    image.insert("store.lock".into(), Vec::new());
    let batch = vec![format::format_entry(1), (b"last".to_vec(), None), (b"wall".to_vec(), Some(vec![9]))];
    image.get_mut(Path::new("store/journal.0")).unwrap().extend(Frame::encode(6, &batch, 0).unwrap());
    let folder = folder_of(&image);
    assert!(matches!(open(folder.path()), Err(StoreError::Damaged(how)) if how.contains("`wall`")));
    assert!(image_of(folder.path()) == image);
}

#[test]
fn closing_finishes_the_flush_and_syncs_the_number_of_the_last_commit() {
    let folder = tempfile::tempdir().unwrap();
    let disk = SimulatedDisk::new(folder.path(), 7);
    let store = Embedded::open_on(folder.path(), disk.clone(), SEGMENT_BYTES, ReadFrom::Sled).unwrap();
    for key in 1..=2 {
        commit(&store, &mut Model::new(), vec![(vec![key], Some(vec![7; SEGMENT_BYTES as usize]))]);
    }
    store.close();
    assert!(store.begin().is_err());

    disk.0.lock().cuts = Some(Vec::new());
    disk.0.lock().cut();
    let synced = disk.0.lock().cuts.take().unwrap().remove(0).image;
    let written = image_of(folder.path());
    assert_eq!(paths_in(&written, "log-"), [Path::new("store/log-00000002")]);
    for path in ["store/acknowledged", "store/manifest"].map(Path::new) {
        assert_eq!(synced.get(path), Some(&written[path]), "{path:?}");
    }
}

#[test]
fn checkpoints_stay_few_and_the_log_short() {
    let folder = tempfile::tempdir().unwrap();
    let mut rng = Rng::with_seed(2);
    let mut model = Model::new();
    let mut most_files = 0;
    for round in 0..45 {
        // Closing waits for the merge, so each round sees the last one's.
        let store = open(folder.path()).unwrap();
        let mut batch = random_batch(&mut rng);
        // From the middle on, the oldest file outweighs all later ones.
        let size = if round == 20 { 50_000 } else { SEGMENT_BYTES };
        batch.push((vec![9, u8::from(round == 20)], Some((0..size).map(|_| rng.u8(..)).collect())));
        commit(&store, &mut model, batch);
        assert!(contents(&store) == model);
        drop(store);
        let image = image_of(folder.path());
        let checkpoints = paths_in(&image, "checkpoint-").len();
        assert!(checkpoints <= if round < 20 { 5 } else { 18 } && paths_in(&image, "log-").len() == 1, "round {round}");
        most_files = most_files.max(checkpoints);
    }
    assert!(most_files > 5 && contents(&open(folder.path()).unwrap()) == model);
}
