#include "limits/sanction.h"

#include "base/number.h"

const char *sanction_name(enum sanction sanction)
{
    static const char *const names[] = {"warning", "throttle", "ban", "long_ban"};
    return names[sanction];
}

static instant drains_from(const struct standing *standing)
{
    return number_max(standing->rose, standing->ban_until);
}

int64_t sanction_score(const struct standing *standing, const struct ladder *ladder, instant now)
{
    duration quiet = number_max(0, now - drains_from(standing));
    return number_max(0, standing->score - quiet / ladder->decay);
}

instant sanction_drained(const struct standing *standing, const struct ladder *ladder, int64_t score)
{
    return number_add(drains_from(standing), number_multiply(number_max(0, standing->score - score), ladder->decay));
}

enum sanction sanction_apply(struct standing *standing, const struct ladder *ladder, int64_t points, instant now)
{
    standing->score = number_min(number_add(sanction_score(standing, ladder, now), points), NO_LIMIT - 1);
    standing->rose = now;
    bool is_long = standing->score >= ladder->long_ban_score;
    if (!is_long && standing->score < ladder->ban_score) {
        return standing->score >= ladder->throttle_score ? SANCTION_THROTTLE : SANCTION_WARNING;
    }
    standing->ban_until = now + (is_long ? ladder->long_ban : ladder->ban);
    standing->by_hand = false;
    return is_long ? SANCTION_LONG_BAN : SANCTION_BAN;
}
