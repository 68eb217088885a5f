/* The local store over a real folder, through a file system that records and fails chosen calls. */
#include "engine/store/local/local_store.h"
#include "engine/store/local/ring.h"
#include "tests/unit/temp_folder.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    file_system calls; /* first, so that each call finds the fixture */
    file_system *real;
    temp_folder folder;
    arena mem;
    runtime *rt;
    store *st;
    const char *paths[1024]; /* of open files, from the test's folder */
    buffer trace;
    unsigned sync_calls;
    const char *failing_sync;
    int rename_failure, link_failure, read_failure;
    bool link_works_anyway;
} fixture;

static fixture *fixture_of(file_system *fs)
{
    return (fixture *)fs;
}

static int traced_open(file_system *fs, const char *path, file_open_mode mode, int *file,
                       file_info *info)
{
    fixture *f = fixture_of(fs);
    if (mode == FILE_OPEN_READ && f->read_failure)
        return f->read_failure;
    const int failure = f->real->open(f->real, path, mode, file, info);
    const bool is_inside = view_starts_with(view_of(path), view_of(f->folder.path));
    const char *shown = is_inside ? path + strlen(f->folder.path) : "above";
    if (!failure)
        f->paths[*file] = strstr(path, ".tmp") ? "temporary" : arena_copy(&f->mem, view_of(shown));
    return failure;
}

static int traced_sync(file_system *fs, const int *files, size_t count)
{
    fixture *f = fixture_of(fs);
    f->sync_calls++;
    for (size_t i = 0; i < count; i++) {
        if (f->failing_sync && strcmp(f->paths[files[i]], f->failing_sync) == 0)
            return EIO;
        buffer_printf(&f->trace, "[sync %s]", f->paths[files[i]]);
    }
    return f->real->sync(f->real, files, count);
}

static int traced_rename(file_system *fs, const char *from, const char *to, bool replace)
{
    fixture *f = fixture_of(fs);
    buffer_append_text(&f->trace, "[publish]");
    return f->rename_failure ? f->rename_failure : f->real->rename(f->real, from, to, replace);
}

static int traced_link(file_system *fs, const char *from, const char *to)
{
    fixture *f = fixture_of(fs);
    const int failure =
        !f->link_failure || f->link_works_anyway ? f->real->link(f->real, from, to) : 0;
    return f->link_failure ? f->link_failure : failure;
}

static int forwarded_read(file_system *fs, int file, const byte_range *ranges, size_t count)
{
    return fixture_of(fs)->real->read(fixture_of(fs)->real, file, ranges, count);
}

static const char *path_in(fixture *f, const char *path)
{
    return arena_printf(&f->mem, "%s/%s", f->folder.path, path);
}

static void set_up(fixture *f)
{
    error err;
    *f = (fixture){.folder = temp_folder_new()};
    REQUIRE_OK(runtime_new(&(runtime_options){.threads = 1}, &f->rt, &err));
    REQUIRE_OK(posix_file_system_new(&f->real, &err));
    f->calls = *f->real;
    f->calls.open = traced_open;
    f->calls.read = forwarded_read;
    f->calls.sync = traced_sync;
    f->calls.rename = traced_rename;
    f->calls.link = traced_link;
    f->calls.syncs_in_background = false;
    REQUIRE_OK(local_store_open(f->rt, path_in(f, "new/t"), &f->calls, &f->st, &err));
}

static void tear_down(fixture *f)
{
    store_close(f->st);
    posix_file_system_free(f->real);
    runtime_free(f->rt);
    buffer_release(&f->trace);
    arena_release(&f->mem);
    temp_folder_remove(&f->folder);
}

static void stage(fixture *f, const char *path)
{
    error err;
    byte_output *output = NULL;
    REQUIRE_OK(store_create(f->st, path, STORE_STAGED, &output, &err));
    REQUIRE_OK(output->write(output, VIEW("rows"), &err));
    REQUIRE_OK(store_finish(output, &err));
}

static size_t count_files(fixture *f, store_list_options options)
{
    error err;
    store_listing listing;
    options.recursive = true;
    REQUIRE_OK(store_list(f->st, &options, &f->mem, &listing, &err));
    return listing.count;
}

TEST(local_store, everything_a_commit_needs_is_synced_before_it_is_published)
{
    static const char *const needed[] = {"[sync /new/t/a=1/b=2/data]",
                                         "[sync /new/t/a=1/b=2]",
                                         "[sync /new/t/a=1]",
                                         "[sync /new/t]",
                                         "[sync /new]",
                                         "[sync ]",
                                         "[sync temporary]"};
    fixture f;
    set_up(&f);
    error err;
    stage(&f, "a=1/b=2/data");
    REQUIRE_OK(store_put_if_absent(f.st, "log/0", VIEW("commit"), &err));
    const char *trace = buffer_text(&f.trace);
    const char *published = strstr(trace, "[publish]");
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        REQUIRE(strstr(trace, needed[i]) && strstr(trace, needed[i]) < published);
    REQUIRE(strcmp(published, "[publish][sync /new/t/log]") == 0);

    f.trace.size = 0;
    stage(&f, "more");
    REQUIRE_OK(store_put_if_absent(f.st, "log/1", VIEW("commit"), &err));
    REQUIRE(strcmp(buffer_text(&f.trace),
                   "[sync /new/t/more][sync temporary][sync /new/t][publish][sync /new/t/log]") ==
            0);
    tear_down(&f);
}

TEST(local_store, the_first_commit_syncs_folders_that_someone_else_made)
{
    fixture f;
    set_up(&f);
    error err;
    REQUIRE(!mkdir(path_in(&f, "new"), 0700) && !mkdir(path_in(&f, "new/t"), 0700));
    REQUIRE_OK(store_put_if_absent(f.st, "log/0", VIEW("commit"), &err));
    REQUIRE(strstr(buffer_text(&f.trace), "[sync ][sync /new][sync /new/t][publish]"));
    tear_down(&f);
}

TEST(local_store, many_partitions_are_synced_in_a_few_batches)
{
    fixture f;
    set_up(&f);
    error err;
    for (int i = 0; i < 200; i++)
        stage(&f, arena_printf(&f.mem, "p=%d/data", i));
    REQUIRE_OK(store_sync(f.st, &err));
    REQUIRE(f.sync_calls <= 4);
    for (int i = 0; i < 200; i++) {
        REQUIRE(strstr(buffer_text(&f.trace), arena_printf(&f.mem, "[sync /new/t/p=%d/data]", i)));
        REQUIRE(strstr(buffer_text(&f.trace), arena_printf(&f.mem, "[sync /new/t/p=%d]", i)));
    }
    tear_down(&f);
}

TEST(local_store, a_failed_sync_is_final_and_publishes_nothing)
{
    fixture f;
    set_up(&f);
    error err;
    stage(&f, "data");
    f.failing_sync = "/new/t/data";
    REQUIRE_FAILS(store_put_if_absent(f.st, "log/0", VIEW("commit"), &err), ERR_IO, "cannot sync");
    f.failing_sync = NULL;
    REQUIRE_FAILS(store_put_if_absent(f.st, "log/0", VIEW("commit"), &err), ERR_IO, "cannot sync");
    REQUIRE(count_files(&f, (store_list_options){"log"}) == 0);
    tear_down(&f);
}

static pthread_t test_thread;
static atomic_uint background_syncs;

static int fail_slowly_in_background(file_system *fs, const int *files, size_t count)
{
    if (pthread_equal(pthread_self(), test_thread))
        return traced_sync(fs, files, count);
    usleep(50000);
    background_syncs++;
    return EIO;
}

TEST(local_store, a_commit_waits_for_an_early_sync_and_learns_of_its_failure)
{
    fixture f;
    set_up(&f);
    error err;
    test_thread = pthread_self();
    f.calls.sync = fail_slowly_in_background;
    f.calls.syncs_in_background = true;
    const view large = {ARENA_NEW(&f.mem, char, 8 * MIB), 8 * MIB};
    byte_output *output = NULL;
    REQUIRE_OK(store_create(f.st, "data", STORE_STAGED, &output, &err));
    REQUIRE_OK(output->write(output, large, &err));
    REQUIRE_OK(store_finish(output, &err));
    REQUIRE_FAILS(store_put_if_absent(f.st, "log/0", VIEW("commit"), &err), ERR_IO, "cannot sync");
    REQUIRE(background_syncs == 1 && count_files(&f, (store_list_options){"log"}) == 0);
    tear_down(&f);
}

TEST(local_store, a_failed_sync_after_publishing_is_an_unknown_outcome)
{
    fixture f;
    set_up(&f);
    error err;
    f.failing_sync = "/new/t/log";
    REQUIRE_FAILS(store_put_if_absent(f.st, "log/0", VIEW("commit"), &err), ERR_COMMIT_UNKNOWN,
                  "power loss");
    REQUIRE(count_files(&f, (store_list_options){"log"}) == 1);
    tear_down(&f);
}

TEST(local_store, without_exclusive_renames_it_links_and_without_links_it_refuses)
{
    fixture f;
    set_up(&f);
    error err;
    f.rename_failure = EINVAL;
    REQUIRE_OK(store_put_if_absent(f.st, "log/0", VIEW("ours"), &err));
    REQUIRE(store_put_if_absent(f.st, "log/0", VIEW("late"), &err) == ERR_EXISTS);
    f.link_failure = EPERM;
    REQUIRE_FAILS(store_put_if_absent(f.st, "log/1", VIEW("ours"), &err), ERR_UNSUPPORTED,
                  "hard links");
    REQUIRE(count_files(&f, (store_list_options){"log"}) == 1);
    tear_down(&f);
}

TEST(local_store, a_publish_that_reports_failure_is_settled_by_reading_back)
{
    fixture f;
    set_up(&f);
    error err;
    f.rename_failure = ENOSPC;
    REQUIRE_FAILS(store_put_if_absent(f.st, "log/0", VIEW("ours"), &err), ERR_IO, "No space");
    f.rename_failure = EINVAL;
    f.link_failure = EEXIST;
    f.link_works_anyway = true;
    REQUIRE_OK(store_put_if_absent(f.st, "log/0", VIEW("ours"), &err));
    f.read_failure = EIO;
    REQUIRE(store_put_if_absent(f.st, "log/1", VIEW("ours"), &err) == ERR_COMMIT_UNKNOWN);
    tear_down(&f);
}

TEST(local_store, listings_enter_linked_folders_only_on_request)
{
    fixture f;
    set_up(&f);
    error err;
    stage(&f, "data");
    REQUIRE(!mkdir(path_in(&f, "elsewhere"), 0700));
    REQUIRE(!close(creat(path_in(&f, "elsewhere/precious"), 0600)));
    REQUIRE(!symlink(path_in(&f, "elsewhere"), path_in(&f, "new/t/link")));
    REQUIRE(!symlink("nowhere", path_in(&f, "new/t/dangling")));
    REQUIRE(count_files(&f, (store_list_options){0}) == 1);
    REQUIRE(count_files(&f, (store_list_options){.follow_links = true}) == 2);

    REQUIRE(!symlink(".", path_in(&f, "new/t/cycle")));
    store_listing listing;
    const store_list_options all = {.recursive = true, .follow_links = true};
    REQUIRE_FAILS(store_list(f.st, &all, &f.mem, &listing, &err), ERR_IO, "symbolic links");
    tear_down(&f);
}

TEST(local_store, only_a_file_that_the_user_named_is_written_through_a_link)
{
    fixture f;
    set_up(&f);
    error err;
    stage(&f, "target");
    REQUIRE(!symlink("target", path_in(&f, "new/t/named")) &&
            !symlink("target", path_in(&f, "new/t/inner")));
    store *parent = NULL;
    const char *name = NULL;
    REQUIRE_OK(store_open_parent(f.rt, path_in(&f, "new/t/named"), &f.mem, &parent, &name, &err));
    REQUIRE_OK(store_put(parent, name, VIEW("exported"), &err));
    store_close(parent);
    REQUIRE_OK(store_put(f.st, "inner", VIEW("x"), &err));
    store_entry entry;
    REQUIRE_OK(store_stat(f.st, "target", &entry, &err));
    REQUIRE(entry.size_bytes == strlen("exported"));
    tear_down(&f);
}

TEST(local_store, a_file_cut_short_while_open_is_damage)
{
    fixture f;
    set_up(&f);
    error err;
    stage(&f, "data");
    byte_input *input = NULL;
    REQUIRE_OK(store_open_input(f.st, "data", 4, &input, &err));
    REQUIRE(!truncate(path_in(&f, "new/t/data"), 1));
    char bytes[4];
    const byte_range ranges[] = {{0, 2, bytes}, {2, 2, bytes + 2}};
    REQUIRE_FAILS(input->read(input, ranges, 2, &err), ERR_CORRUPT, "cut short");
    byte_input_close(input);
    tear_down(&f);
}

TEST(local_store, the_ring_leaves_exactly_what_did_not_arrive)
{
    fixture f;
    set_up(&f);
    stage(&f, "data");
    const int file = open(path_in(&f, "new/t/data"), O_RDONLY | O_CLOEXEC);
    for (int enabled = 0; enabled <= 1; enabled++) {
        ring_pool pool;
        ring_pool_init(&pool, enabled);
        char bytes[8] = "-------";
        byte_range ranges[] = {{2, 5, bytes + 2}, {0, 2, bytes}};
        ring_pool_read(&pool, file, ranges, 2);
        int results[2];
        ring_pool_sync(&pool, (int[]){file, -1}, 2, results);
        if (pool.unavailable) {
            REQUIRE(ranges[0].size == 5 && ranges[1].size == 2 && results[0] == RING_NOT_RUN);
        } else {
            REQUIRE(strcmp(bytes, "rows---") == 0 && ranges[1].size == 0);
            REQUIRE(ranges[0].offset == 4 && ranges[0].size == 3 && ranges[0].into == bytes + 4);
            REQUIRE(results[0] == 0 && results[1] == -EBADF);
        }
        ring_pool_release(&pool);
    }
    close(file);
    tear_down(&f);
}

TEST(local_store, a_ring_that_the_kernel_refuses_leaves_all_to_plain_calls)
{
    struct rlimit allowed;
    ring_pool pool;
    int results[2];
    ring_pool_init(&pool, true);
    REQUIRE(getrlimit(RLIMIT_NOFILE, &allowed) == 0);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, allowed.rlim_max}) == 0);
    ring_pool_sync(&pool, (int[]){-1, -1}, 2, results);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &allowed) == 0);
    REQUIRE(pool.unavailable && results[0] == RING_NOT_RUN && results[1] == RING_NOT_RUN);
    ring_pool_release(&pool);
}
