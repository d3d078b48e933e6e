// Keeps freed blocks of the card's memory for later arrays, since the driver is slow to allocate and free.
// libgpuarray's own cache never frees a block, so it would grow with every batch that is the longest so far.
// This one frees a block that is a little too small before it allocates a larger one.
// All work is queued on one stream, so a block can be reused while its last kernel is still waiting to run.
#include <cstddef>
#include <iterator>
#include <map>

typedef unsigned long long Address;

static int (*allocate)(Address* address, size_t size);
static int (*release)(Address address);
static int (*wait_for_card)();
static std::multimap<size_t, Address> idle;
static std::map<Address, size_t> busy;

const int OUT_OF_MEMORY = 2;

// Sizes step up by 3 to 6 %, so that a slightly longer batch needs no new blocks.
static size_t rounded(size_t size) {
    size_t step = 512;
    while (32 * step < size) step *= 2;
    return (size + step - 1) / step * step;
}

// If small arrays could take much larger blocks, the large arrays would need new ones.
static bool is_near(size_t smaller, size_t larger) { return larger <= 2 * smaller || larger <= 1 << 20; }

static void free_block(decltype(idle)::iterator block) {
    wait_for_card();  // a queued kernel may still use the block, and NVIDIA does not promise that freeing waits
    release(block->second);
    idle.erase(block);
}

extern "C" {
void set_up(decltype(allocate) allocator, decltype(release) releaser, decltype(wait_for_card) waiter) {
    allocate = allocator, release = releaser, wait_for_card = waiter;
}

int cuMemAlloc_v2(Address* address, size_t size) {
    size = rounded(size);
    const auto fit = idle.lower_bound(size);
    if (fit != idle.end() && is_near(size, fit->first)) {
        busy[*address = fit->second] = fit->first;
        idle.erase(fit);
        return 0;
    }
    if (fit != idle.begin() && is_near(std::prev(fit)->first, size)) free_block(std::prev(fit));
    int status;
    while ((status = allocate(address, size)) == OUT_OF_MEMORY && !idle.empty()) free_block(std::prev(idle.end()));
    if (!status) busy[*address] = size;
    return status;
}

int cuMemFree_v2(Address address) {
    idle.emplace(busy[address], address);
    busy.erase(address);
    return 0;
}
}
