#include "protocol/translate/tools.h"

#include "base/digest.h"
#include <ctype.h>

#define CUSTOM_SCHEMA                                                                                                  \
    "{\"type\":\"object\",\"properties\":{\"" TOOL_CUSTOM_PARAMETER "\":{\"type\":\"string\",\"description\":"         \
    "\"All input of the tool, as free text.\"}},\"required\":[\"" TOOL_CUSTOM_PARAMETER "\"]}"

#define GRAMMAR_LEAD "\n\nThe text in " TOOL_CUSTOM_PARAMETER " must match this grammar:\n"

enum { LONGEST_FUNCTION = 64, HASH_BYTES = 5, LONGEST_NAME = 1024 };

/* "functions" is the namespace of tools that have none. */
static struct text namespace_of(struct tool_name name)
{
    return text_is(name.space, "functions") ? TEXT("") : name.space;
}

static bool is_same(struct tool_name a, struct tool_name b)
{
    return text_equal(a.name, b.name) && text_equal(namespace_of(a), namespace_of(b));
}

/* Adds `text` as far as there is room, with '_' for what a name may not hold. Returns whether nothing was lost. */
static bool add_to_name(char name[static LONGEST_FUNCTION], size_t *size, struct text text)
{
    bool intact = text.size <= LONGEST_FUNCTION - *size;
    for (size_t i = 0; i < text.size && *size < LONGEST_FUNCTION; i++) {
        bool valid = isalnum((unsigned char)text.data[i]) || text_is_among(text.data[i], "_-");
        name[(*size)++] = valid ? text.data[i] : '_';
        intact &= valid;
    }
    return intact;
}

/* "name" or "namespace__name". If that is too long, invalid or taken, it ends in a hash of the two. */
static struct text function_name(const struct tools *tools, struct tool_name name, char room[static LONGEST_FUNCTION])
{
    struct text space = namespace_of(name);
    size_t size = 0;
    bool intact = add_to_name(room, &size, space);
    intact &= add_to_name(room, &size, space.size > 0 ? TEXT("__") : TEXT(""));
    intact &= add_to_name(room, &size, name.name);
    const struct tool *holder = text_table_get(&tools->by_function, (struct text){room, size});
    if (intact && (!holder || is_same(holder->client, name))) {
        return (struct text){room, size};
    }
    size_t most = LONGEST_FUNCTION - 1 - 2 * HASH_BYTES;
    size = size < most ? size : most;
    room[size++] = '_';
    struct digest digest = digest_pair(space, name.name);
    text_write_hex(room + size, digest.bytes, HASH_BYTES);
    return (struct text){room, size + (size_t)2 * HASH_BYTES};
}

struct tool *tools_find(struct tools *tools, struct source *source, struct tool_name name)
{
    if (name.name.size == 0 || name.name.size > LONGEST_NAME || name.space.size > LONGEST_NAME) {
        source_refuse(source, "tools", "a tool or tool call without a `name` of 1 to 1,024 bytes", "Give it one");
        return NULL;
    }
    char room[LONGEST_FUNCTION];
    struct text function = function_name(tools, name, room);
    struct tool *tool = text_table_get(&tools->by_function, function);
    if (tool && !is_same(tool->client, name)) {
        source_refuse(source, "tools", "two tools whose names are shortened alike", "Rename one");
        return NULL;
    }
    if (tool) {
        return tool;
    }
    tool = arena_alloc(source->arena, 1, sizeof *tool);
    function = arena_copy(source->arena, function);
    if (!tool || !function.data) {
        return NULL;
    }
    *tool = (struct tool){.client = name, .function = function};
    *(tools->last ? &tools->last->next : &tools->first) = tool;
    tools->last = tool;
    text_table_set(&tools->by_function, function, tool, source->arena);
    return tool;
}

struct tool *tools_offer(struct tools *tools, struct source *source, struct tool_name name)
{
    struct tool *tool = tools_find(tools, source, name);
    if (tool) {
        tool->client = name;
        tool->offered = true;
    }
    return tool;
}

void tool_describe_custom(struct tool *tool, struct source *source, struct text grammar)
{
    if (grammar.size > 0) {
        tool->description = SOURCE_JOIN(source, tool->description, TEXT(GRAMMAR_LEAD), grammar);
    }
    tool->schema = TEXT(CUSTOM_SCHEMA);
    tool->added_bytes = strlen(CUSTOM_SCHEMA GRAMMAR_LEAD);
}

void tools_drop_hosted(struct tools *tools, struct text type)
{
    if (!tools->hosted_type.data) {
        tools->hosted_type = type;
    }
}

bool tools_include(const struct tools *tools, const struct tool *tool)
{
    return tool->offered && (tool->allowed || !tools->only_allowed);
}

bool tools_include_any(const struct tools *tools)
{
    const struct tool *tool = tools->first;
    while (tool && !tools_include(tools, tool)) {
        tool = tool->next;
    }
    return tool != NULL;
}

void tools_check_choice(const struct tools *tools, struct source *source)
{
    bool satisfied = tools->choice == TOOL_CHOICE_AUTO || tools->choice == TOOL_CHOICE_NONE;
    for (const struct tool *tool = tools->first; tool; tool = tool->next) {
        satisfied |= tools_include(tools, tool) && (tools->choice == TOOL_CHOICE_REQUIRED || tool == tools->forced);
    }
    if (!satisfied && tools->hosted_type.data) {
        source_refuse_type(source, "tool_choice", "a forced hosted tool", tools->hosted_type);
    } else if (!satisfied) {
        source_refuse(source, "tool_choice", "a `tool_choice` that forces a tool which is not in `tools`",
                      "Add the tool, or let the model choose");
    }
}
