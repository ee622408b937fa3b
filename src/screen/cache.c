#include "screen/cache.h"

#include "base/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUFFIX ".cache"
#define MOST_WAIT (3 * SECOND)

enum { NAME_BYTES = 16, SPARE_BYTES = 8192, MOST_FILE_BYTES = 256 << 20 };

static struct path path_of(const struct cache *cache, const struct digest *key)
{
    char name[2 * NAME_BYTES + 1] = "";
    text_write_hex(name, key->bytes, NAME_BYTES);
    return text_path("%s/rules-%s" SUFFIX, cache->directory, name);
}

/* A file is the digest of its key and contents, and then the contents. */
static struct text read_checked(const char *path, const struct digest *key, struct buffer *file)
{
    /* Room for it all at once spares a CGI request the copying. */
    struct stat status;
    file->size = 0;
    if (stat(path, &status) != 0 || status.st_size > MOST_FILE_BYTES ||
        !buffer_reserve(file, (size_t)status.st_size + SPARE_BYTES) || !buffer_read_file(file, path, MOST_FILE_BYTES) ||
        file->size < sizeof(struct digest)) {
        return (struct text){0};
    }
    struct text contents = text_from(buffer_text(file), sizeof(struct digest));
    struct digest check = digest_pair(digest_text(key), contents);
    return memcmp(check.bytes, file->data, sizeof check.bytes) == 0 ? contents : (struct text){0};
}

/* On a file of its own, because every running service holds a lock on the directory. */
static void take_turn(struct cache *cache)
{
    cache->lock =
        open(text_path("%s/rules.lock", cache->directory).string, O_RDONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0660);
    (void)fchmod(cache->lock, 0644); /* the service must open one that an admin with a strict umask has made */
    instant deadline = clock_steady() + MOST_WAIT;
    while (cache->lock >= 0 && flock(cache->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           clock_steady() < deadline) {
        clock_sleep(10 * MILLISECOND);
    }
}

struct text cache_load(struct cache *cache, const struct digest *key, struct buffer *file)
{
    if (!cache->directory) {
        return (struct text){0};
    }
    struct path path = path_of(cache, key);
    buffer_add_string(&cache->used, path.string);
    struct text contents = read_checked(path.string, key, file);
    if (!contents.data && !cache->missed && !cache->read_only) {
        cache->missed = true;
        take_turn(cache);
        contents = read_checked(path.string, key, file);
    }
    return contents;
}

static bool write_whole(int file, struct text text)
{
    return write(file, text.data, text.size) == (ssize_t)text.size;
}

void cache_store(struct cache *cache, const struct digest *key, struct text contents)
{
    if (!cache->directory || cache->read_only) {
        return;
    }
    /* Named so that a draft left by a crash is swept up like any stale file. */
    struct path draft = text_path("%s/rules-draft-XXXXXX" SUFFIX, cache->directory);
    int file = mkostemps(draft.string, sizeof SUFFIX - 1, O_CLOEXEC);
    if (file >= 0) {
        struct digest check = digest_pair(digest_text(key), contents);
        bool written = fchmod(file, 0660) == 0 && write_whole(file, digest_text(&check)) && write_whole(file, contents);
        if (close(file) != 0 || !written || rename(draft.string, path_of(cache, key).string) != 0) {
            unlink(draft.string);
        }
    }
}

static void remove_stale(struct cache *cache)
{
    DIR *directory = opendir(cache->directory);
    if (!directory) {
        return;
    }
    const struct dirent *entry;
    while ((entry = readdir(directory))) { // NOLINT(concurrency-mt-unsafe): the stream is this thread's own
        if (fnmatch("rules-*" SUFFIX, entry->d_name, 0) == 0 && !strstr(buffer_string(&cache->used), entry->d_name)) {
            unlinkat(dirfd(directory), entry->d_name, 0);
        }
    }
    closedir(directory);
}

void cache_close(struct cache *cache)
{
    if (cache->directory && !cache->read_only && !cache->used.failed) {
        remove_stale(cache);
    }
    if (cache->missed && cache->lock >= 0) {
        close(cache->lock);
    }
    buffer_free(&cache->used);
}
